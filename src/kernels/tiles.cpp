// The forward pass a tile at a time, with lanes along queries: maximum and sum need no step across lanes, and one
// micro-kernel does both products. A task is a panel of query blocks, which share each packed tile of keys and values.
#include "careful.hpp"
#include "kernels/entry_points.hpp"
#include "kernels/running_softmax.hpp"
#include "kernels/score_tile.hpp"
#include "kernels/scratch.hpp"
#include "kernels/tile_products.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
class Tiles {
 public:
  Tiles(const Problem& problem, const Task& task, Scratch& scratch)
      : head_(head_of(problem, task.sequence, task.heads.begin)),
        panel_(task.queries.within({0, head_.queries.rows})),
        d_(problem.key_width),
        v_(problem.value_width) {
    const Index blocks = divide_up(task.queries.size(), kBlock);
    const bool settles = task.keys.size() > (kSettleTiles - 1) * kTileKeys;
    scores_ = scratch.take<T>(kTileKeys * kBlock);
    spare_ = scratch.take<T>(problem.bias.form != Form::absent ? kTileKeys * kBlock : 0);
    key_tile_ = scratch.take<T>(kTileKeys * round_up(d_, kLanes<T>));
    value_tile_ = scratch.take<T>(kTileKeys * round_up(v_, kLanes<T>));
    softmaxes_ = scratch.take<RunningSoftmax<T>>(blocks * kBlockVectors);
    queries_ = scratch.take<T>(blocks * d_ * kBlock);
    recent_ = scratch.take<T>(blocks * v_ * kBlock);
    settled_ = scratch.take<T>(settles ? blocks * v_ * kBlock : 0);
  }

  void run() {
    if (panel_.empty()) return;

    Index tiles = 0;
    each_tile([&](const Block& block, Range tile) { accumulate(block, tile); },
              [&] {
                if (++tiles % kSettleTiles == 0) settle(tiles == kSettleTiles);
              });
    each_block([&](const Block& block) { finish(block, tiles >= kSettleTiles); });
    if (head_.weights.given()) each_tile([&](const Block& block, Range) { write_weights(block); }, [] {});
    for (Index i = 0; i < panel_.size(); ++i) {
      if (!is_finite(softmaxes_[i / kLanes<T>].trouble[i % kLanes<T>])) careful_forward(head_, panel_.begin + i);
    }
  }

 private:
  static constexpr Index kBlock = kBlockQueries<T>;

  struct Block {
    Range rows;
    Index vectors;
    RunningSoftmax<T>* softmaxes;  // one for each vector
    T* queries;                    // d × kBlock, scaled
    T *recent, *settled;           // v × kBlock
  };

  HEED_INLINE Block block_at(Index b) const {
    const Range rows = panel_.piece(b, kBlock);
    return {rows,
            divide_up(rows.size(), kLanes<T>),
            softmaxes_ + b * kBlockVectors,
            queries_ + b * d_ * kBlock,
            recent_ + b * v_ * kBlock,
            settled_ + b * v_ * kBlock};
  }

  template <class Visit>
  HEED_INLINE void each_block(Visit visit) {
    for (Index b = 0; b * kBlock < panel_.size(); ++b) visit(block_at(b));
  }

  // Calls visit(block, tile) with sight_ set and the raw scores computed, unless the block sees nothing of the tile.
  template <class Visit, class AfterTile>
  HEED_INLINE void each_tile(Visit visit, AfterTile after_tile) {
    const Range keys = head_.seen_by_any(panel_);
    for_each_tile(keys, [&](Range tile) {
      bool packed = false;
      plan_ahead(next_tile(tile, keys));
      each_block([&](const Block& block) {
        look(sight_, head_, block.rows, tile);
        if (sight_.keys.empty()) return;
        if (!packed) {
          keys_ = pack_in_order(head_.keys(tile), key_tile_);
          values_ = pack_in_order(head_.values(tile), value_tile_);
          packed = true;
        }
        start_through(block.rows.end);
        multiply_block(rows_for(keys_, tile, sight_.keys), block.queries, scores_, block.rows.size(), lookahead_);
        visit(block, tile);
      });
      after_tile();
    });
  }

  void plan_ahead(Range next) {
    lookahead_.clear();
    for (Index row = started_ + kBlock; row < panel_.end; row += kBlock)
      lookahead_.add(head_.queries.row_block(panel_.within({row, row + kBlock})));
    if (next.empty()) return lookahead_.add(head_.output.row_block(panel_));
    lookahead_.add(head_.keys(next));
    lookahead_.add(head_.values(next));
  }

  // Blocks are started as late as possible, so that their queries have time to arrive.
  void start_through(Index row) {
    for (; started_ < row; started_ += kBlock) {
      const Block block = block_at((started_ - panel_.begin) / kBlock);
      pack(head_.queries.row_block(block.rows).transposed(), block.queries, kBlock,
           static_cast<T>(head_.scoring->scale));
      set_zero(block.recent, v_ * kBlock);
      for (Index w = 0; w < block.vectors; ++w) block.softmaxes[w].start(head_.sink, splat(T(1)));
    }
  }

  void accumulate(const Block& block, Range tile) {
    const Index keys = sight_.keys.size();
    Vector<T> maxima[kBlockVectors];
    for (Index w = 0; w < block.vectors; ++w) {
      const Survey<T> raw = survey(scores_ + w * kLanes<T>, keys, kBlock);
      maxima[w] = raw.maximum;
      block.softmaxes[w].trouble += raw.squares;
    }
    const ScoreTile<T> scores(head_, sight_, scores_, kBlock);
    const bool adjusted = scores.adjust(spare_);

    T keep[kBlock];
    for (Index w = 0; w < block.vectors; ++w) {
      T* column = scores_ + w * kLanes<T>;
      store(keep + w * kLanes<T>,
            block.softmaxes[w].raise(adjusted ? survey(column, keys, kBlock).maximum : maxima[w]));
      block.softmaxes[w].weigh(column, keys, kBlock);
    }
    scores.drop();
    multiply_block(rows_for(values_, tile, sight_.keys).transposed(), scores_, block.recent, block.rows.size(),
                   lookahead_, true, keep);
  }

  void settle(bool first_time) {
    start_through(panel_.end);
    each_block([&](const Block& block) {
      for (Index w = 0; w < block.vectors; ++w) {
        block.softmaxes[w].settle(block.recent + w * kLanes<T>, block.settled + w * kLanes<T>, v_, kBlock, first_time);
      }
    });
  }

  void finish(const Block& block, bool has_settled) {
    start_through(block.rows.end);
    for (Index w = 0; w < block.vectors; ++w) {
      RunningSoftmax<T>& softmax = block.softmaxes[w];
      if (has_settled) softmax.gather(block.recent + w * kLanes<T>, block.settled + w * kLanes<T>, v_, kBlock);
      softmax.normalise(block.recent + w * kLanes<T>, v_, kBlock, softmax.sum);
    }
    unpack(block.recent, kBlock, head_.output.row_block(block.rows).transposed(), dropout_scale<T>(head_));
    for (Index i = 0; head_.maximum.given() && i < block.rows.size(); ++i) {
      const RunningSoftmax<T>& softmax = block.softmaxes[i / kLanes<T>];
      write_statistics<T>(head_, block.rows.begin + i, softmax.maximum[i % kLanes<T>],
                          softmax.sum[i % kLanes<T>] / kBoost);
    }
  }

  // A second pass, now that maximum and sum are final.
  void write_weights(const Block& block) {
    const ScoreTile<T> scores(head_, sight_, scores_, kBlock);
    scores.adjust(spare_);
    scores.each_vector([&](Index at, Index /*line*/, Index lane) {
      const RunningSoftmax<T>& softmax = block.softmaxes[lane / kLanes<T>];
      const Vector<T> power = exp<kBoost>(load(scores_ + at) - softmax.maximum);
      const Vector<T> sum = max(softmax.sum, splat(T(kBoost)));
      store(scores_ + at, (power < sum * std::numeric_limits<T>::min() ? Vector<T>{} : power) / sum);
    });
    scores.drop();
    unpack(scores_, kBlock, scores.part_of(head_.weights), dropout_scale<T>(head_));
  }

  Head head_;
  Range panel_;
  Index started_ = panel_.begin;  // the blocks before this row
  Index d_, v_;
  T *scores_, *spare_;  // kTileKeys × kBlock
  T *key_tile_, *value_tile_, *queries_, *recent_, *settled_;
  RunningSoftmax<T>* softmaxes_;
  Matrix keys_, values_;  // the packed tile
  Sight sight_;
  Lookahead lookahead_;
};

}  // namespace

template <class T>
Kernel tiles_kernel() {
  return kernel_of<Tiles<T>>();
}
template Kernel tiles_kernel<float>();
template Kernel tiles_kernel<double>();

}  // namespace heed::detail::HEED_ISA
