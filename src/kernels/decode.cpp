// The forward pass for a few queries, with lanes along keys and features. A task's heads share a key head, and each
// tile of keys and values is read once for all of them.
#include <new>

#include "careful.hpp"
#include "kernels/entry_points.hpp"
#include "kernels/running_softmax.hpp"
#include "kernels/score_tile.hpp"
#include "kernels/scratch.hpp"
#include "kernels/streaming.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
class Decode {
 public:
  Decode(const Problem& problem, const Task& task, Scratch& scratch)
      : problem_(problem),
        task_(task),
        query_step_(round_up(problem.key_width, kLanes<T>)),
        value_step_(round_up(problem.value_width, kLanes<T>)) {
    const Index queries = smaller(task.queries.size(), kLanes<float>);
    const Index rows = task.heads.size() * queries;
    heads_ = scratch.take<Head>(task.heads.size());
    softmaxes_ = scratch.take<RunningSoftmax<T>>(rows);
    queries_ = scratch.take<T>(rows * query_step_);
    scores_ = scratch.take<T>(rows * kTileKeys);
    recent_ = scratch.take<T>(rows * value_step_);
    settled_ = scratch.take<T>(rows * value_step_);
    spare_ = scratch.take<T>(larger(larger(kTileKeys, problem.key_width) * kLanes<T>, queries * kTileKeys));
  }

  void run() {
    for (Index h = 0; h < task_.heads.size(); ++h) {
      Head& head = *new (heads_ + h) Head(head_of(problem_, task_.sequence, task_.heads.begin + h));
      head.valid_keys = head.valid_keys.within(task_.keys);
      if (task_.keys.begin > 0) head.sink = -kInfinity<double>;
    }
    const Range all{0, heads_[0].queries.rows};
    for (Index piece = 0; piece * kLanes<float> < all.end; ++piece) {
      block_ = all.piece(piece, kLanes<float>);
      rows_ = task_.heads.size() * block_.size();
      start();
      Index tiles = 0;
      for_each_tile(heads_[0].seen_by_any(block_), [&](Range tile) {
        accumulate(tile);
        if (++tiles % kSettleTiles != 0) return;
        for (Index row = 0; row < rows_; ++row) {
          softmaxes_[row].settle(recent(row), settled(row), value_vectors(), kLanes<T>, tiles == kSettleTiles);
        }
      });
      for (Index row = 0; row < rows_; ++row) finish(row, tiles >= kSettleTiles);
    }
  }

 private:
  // Row h * block_.size() + i is query block_.begin + i of the task's head h.
  T* recent(Index row) const { return recent_ + row * value_step_; }
  T* settled(Index row) const { return settled_ + row * value_step_; }
  Index value_vectors() const { return value_step_ / kLanes<T>; }

  void start() {
    const Vector<T> first_lane = lane_numbers<T>() == T(0) ? splat(T(1)) : Vector<T>{};
    for (Index h = 0; h < task_.heads.size(); ++h) {
      pack(heads_[h].queries.row_block(block_), queries_ + h * block_.size() * query_step_, query_step_,
           static_cast<T>(problem_.scoring.scale));
      for (Index i = 0; i < block_.size(); ++i) softmaxes_[h * block_.size() + i].start(heads_[h].sink, first_lane);
    }
    set_zero(recent_, rows_ * value_step_);
  }

  void accumulate(Range tile) {
    // Heads with masks of their own may see different ends of the tile. Then it is only skipped or taken whole.
    const bool same_sight = task_.heads.size() == 1 || problem_.mask.strides[1] == 0;
    Sight sight;
    look(sight, heads_[0], block_, tile);
    for (Index h = 1; !same_sight && sight.keys.empty() && h < task_.heads.size(); ++h)
      look(sight, heads_[h], block_, tile);
    if (sight.keys.empty()) return;
    const Range keys = same_sight ? sight.keys : tile;

    const PackedRows<T> scores{scores_, rows_, kTileKeys};
    const Matrix key_tile = heads_[0].keys(keys);
    multiply_streaming<T>({queries_, rows_, query_step_}, key_tile.transposed(), kTileKeys * key_tile.row_step, scores,
                          false, spare_);
    for (Index h = 0; h < task_.heads.size(); ++h) {
      if (!same_sight) look_at_all(sight, heads_[h], block_, tile);
      weigh(heads_[h], sight, h * block_.size());
    }
    const Matrix value_tile = heads_[0].values(keys);
    multiply_streaming<T>(scores, value_tile, kTileKeys * value_tile.row_step, {recent_, rows_, value_step_}, true,
                          spare_);
  }

  void weigh(const Head& head, const Sight& sight, Index first_row) {
    const Index vectors = divide_up(sight.keys.size(), kLanes<T>);
    const Index end_row = first_row + block_.size();
    for (Index row = first_row; row < end_row; ++row) {
      softmaxes_[row].trouble += survey(scores_ + row * kTileKeys, vectors, kLanes<T>).squares;
    }
    const ScoreTile<T, Lanes::along_keys> scores(head, sight, scores_ + first_row * kTileKeys, kTileKeys);
    scores.adjust(spare_);
    for (Index row = first_row; row < end_row; ++row) {
      RunningSoftmax<T>& softmax = softmaxes_[row];
      const T top = max_of_lanes(survey(scores_ + row * kTileKeys, vectors, kLanes<T>).maximum);
      if (top > softmax.maximum[0]) {
        const Vector<T> keep = softmax.raise(splat(top));
        for (Index at = 0; at < value_step_; at += kLanes<T>) store(recent(row) + at, load(recent(row) + at) * keep);
      }
      softmax.weigh(scores_ + row * kTileKeys, vectors, kLanes<T>);
    }
    scores.drop();
  }

  void finish(Index row, bool has_settled) {
    const Head& head = heads_[row / block_.size()];
    const Index i = block_.begin + row % block_.size();
    RunningSoftmax<T>& softmax = softmaxes_[row];
    if (has_settled) softmax.gather(recent(row), settled(row), value_vectors(), kLanes<T>);
    const T sum = sum_of_lanes(softmax.sum);
    softmax.normalise(recent(row), value_vectors(), kLanes<T>, splat(sum));
    if (!is_finite(sum_of_lanes(softmax.trouble))) return careful_forward(head, i);
    unpack(recent(row), 0, head.output.row_block({i, i + 1}), dropout_scale<T>(head));
    write_statistics<T>(head, i, softmax.maximum[0], sum / kBoost);
  }

  const Problem& problem_;
  const Task& task_;
  Index query_step_, value_step_;
  Range block_{};  // the queries at hand, the same in each head
  Index rows_ = 0;
  Head* heads_;
  RunningSoftmax<T>* softmaxes_;
  T *queries_, *scores_, *recent_, *settled_, *spare_;
};

}  // namespace

template <class T>
Kernel decode_kernel() {
  return kernel_of<Decode<T>>();
}
template Kernel decode_kernel<float>();
template Kernel decode_kernel<double>();

}  // namespace heed::detail::HEED_ISA
