// The forward pass a tile at a time, with lanes along queries: maximum and sum need no step across lanes, and one
// micro-kernel does both products. A task is a panel of query blocks, which share each packed tile of keys and values.
#include <new>

#include "attention/exact.hpp"
#include "kernels/attention/running_softmax.hpp"
#include "kernels/attention/score_tile.hpp"
#include "kernels/attention/scratch.hpp"
#include "kernels/attention/tile_products.hpp"
#include "kernels/entry_points.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
class Tiles {
 public:
  Tiles(const Problem& problem, const Task& task, Scratch& scratch)
      : problem_(problem), task_(task), d_(problem.key_width), v_(problem.value_width) {
    const Index blocks = divide_up(task.queries.size(), kBlock);
    const bool settles = task.keys.size() > (kSettleTiles - 1) * kTileKeys;
    scores_ = scratch.take<T>(kTileKeys * kBlock);
    spare_ = scratch.take<T>(problem.bias.form != Form::absent ? kTileKeys * kBlock : 0);
    key_tile_ = scratch.take<T>(room_to_pack<T>(kTileKeys, d_));
    value_tile_ = scratch.take<T>(room_to_pack<T>(kTileKeys, v_));
    blocks_ = scratch.take<Block>(blocks);
    queries_ = scratch.take<T>(blocks * d_ * kBlock);
    recent_ = scratch.take<T>(blocks * v_ * kBlock);
    settled_ = scratch.take<T>(settles ? blocks * v_ * kBlock : 0);
  }

  void run() {
    for (Index index = task_.heads.begin; index < task_.heads.end; ++index) {
      head_ = head_of(problem_, task_.sequence, index);
      panel_ = task_.queries.within({0, head_.queries.rows});
      if (panel_.empty()) return;
      block_count_ = divide_up(panel_.size(), kBlock);
      started_ = 0;
      each_tile([&](Block& block, Range tile) { accumulate(block, tile); });
      for (Index b = 0; b < block_count_; ++b) finish(started_block(b));
      if (head_.weights.given()) each_tile([&](Block& block, Range /*tile*/) { write_weights(block); });
      for (Index b = 0; b < block_count_; ++b) redo_troubled_rows(blocks_[b]);
    }
  }

 private:
  static constexpr Index kBlock = kBlockQueries<T>;

  // A block's result does not depend on the panel that it is part of.
  struct Block {
    Range rows;
    Index vectors;
    Index tiles;          // taken so far
    T* queries;           // d × kBlock, scaled
    T *recent, *settled;  // v × kBlock
    RunningSoftmax<T> softmaxes[kBlockVectors];
  };

  // Blocks are started as late as possible, so that their queries have time to arrive.
  Block& started_block(Index b) {
    for (; started_ <= b; ++started_) {
      Block& block = *new (blocks_ + started_) Block;
      block.rows = panel_.piece(started_, kBlock);
      block.vectors = divide_up(block.rows.size(), kLanes<T>);
      block.tiles = 0;
      block.queries = queries_ + started_ * d_ * kBlock;
      block.recent = recent_ + started_ * v_ * kBlock;
      block.settled = settled_ + started_ * v_ * kBlock;
      pack(head_.queries.row_block(block.rows).transposed(), block.queries, kBlock,
           static_cast<T>(head_.scoring->scale));
      for (RunningSoftmax<T>& softmax : block.softmaxes) softmax.start(head_.sink, splat(T(1)));
      if (block.rows.end < panel_.end) lookahead_.add(head_.queries.row_block(panel_.piece(started_ + 1, kBlock)));
    }
    return blocks_[b];
  }

  // Calls visit(block, tile) with visible_ set and the raw scores computed, unless the block sees nothing of the tile.
  template <class Visit>
  HEED_INLINE void each_tile(Visit visit) {
    const Range keys = head_.seen_by_any(panel_);
    for_each_tile(keys, [&](Range tile) {
      bool packed = false;
      plan_ahead(next_tile(tile, keys));
      for (Index b = 0; b < block_count_; ++b) {
        find_visible(visible_, head_, panel_.piece(b, kBlock), tile);
        if (visible_.keys.empty()) continue;
        if (!packed) {
          keys_ = pack_if_needed(head_.keys(tile), key_tile_);
          values_ = pack_if_needed(head_.values(tile), value_tile_);
          packed = true;
        }
        Block& block = started_block(b);
        lookahead_.add(head_.bias.block(visible_.queries, visible_.keys));
        multiply_block(rows_for(keys_, tile, visible_.keys), block.queries, scores_, block.rows.size(), lookahead_);
        visit(block, tile);
      }
    });
  }

  void plan_ahead(Range next) {
    lookahead_.clear();
    if (!next.empty()) {
      lookahead_.add(head_.values(next));
      return lookahead_.add(head_.keys(next));
    }
    if (head_.index + 1 < task_.heads.end) {
      const Head head = head_of(problem_, task_.sequence, head_.index + 1);
      const Range first = head.seen_by_any(panel_).piece(0, kTileKeys);
      lookahead_.add(head.values(first));
      lookahead_.add(head.keys(first));
      lookahead_.add(head.queries.row_block(panel_.piece(0, kBlock)));
    }
    lookahead_.add(head_.output.row_block(panel_));
  }

  void accumulate(Block& block, Range tile) {
    const Index keys = visible_.keys.size();
    Vector<T> maxima[kBlockVectors];
    for (Index w = 0; w < block.vectors; ++w) {
      const Survey<T> raw = survey(scores_ + w * kLanes<T>, keys, kBlock);
      maxima[w] = raw.maximum;
      block.softmaxes[w].trouble += raw.squares;
    }
    const ScoreTile<T> scores(head_, visible_, scores_, kBlock);
    const bool adjusted = scores.adjust(spare_);

    T keep[kBlock];
    for (Index w = 0; w < block.vectors; ++w) {
      T* column = scores_ + w * kLanes<T>;
      store(keep + w * kLanes<T>,
            block.softmaxes[w].raise(adjusted ? survey(column, keys, kBlock).maximum : maxima[w]));
      block.softmaxes[w].weigh(column, keys, kBlock);
    }
    scores.drop();
    multiply_block(rows_for(values_, tile, visible_.keys).transposed(), scores_, block.recent, block.rows.size(),
                   lookahead_, block.tiles > 0, keep);

    if (++block.tiles % kSettleTiles != 0) return;
    for (Index w = 0; w < block.vectors; ++w) {
      block.softmaxes[w].settle(block.recent + w * kLanes<T>, block.settled + w * kLanes<T>, v_, kBlock,
                                block.tiles == kSettleTiles);
    }
  }

  void finish(Block& block) {
    if (block.tiles == 0) set_zero(block.recent, v_ * kBlock);
    for (Index w = 0; w < block.vectors; ++w) {
      RunningSoftmax<T>& softmax = block.softmaxes[w];
      if (block.tiles >= kSettleTiles)
        softmax.gather(block.recent + w * kLanes<T>, block.settled + w * kLanes<T>, v_, kBlock);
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
    const ScoreTile<T> scores(head_, visible_, scores_, kBlock);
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

  void redo_troubled_rows(const Block& block) const {
    for (Index i = 0; i < block.rows.size(); ++i) {
      if (!is_finite(block.softmaxes[i / kLanes<T>].trouble[i % kLanes<T>])) exact_forward(head_, block.rows.begin + i);
    }
  }

  const Problem& problem_;
  const Task& task_;
  Index d_, v_;
  Head head_;
  Range panel_;
  Index block_count_ = 0, started_ = 0;
  Block* blocks_;
  T *scores_, *spare_;  // kTileKeys × kBlock
  T *key_tile_, *value_tile_, *queries_, *recent_, *settled_;
  Matrix keys_, values_;  // the packed tile
  Visibility visible_;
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
