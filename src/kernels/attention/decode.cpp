// The forward pass for a few queries, with lanes along keys and features. A task's heads share a key head, and each
// tile of keys and values is read once for all of them.
#include <new>

#include "attention/exact.hpp"
#include "kernels/attention/running_softmax.hpp"
#include "kernels/attention/score_tile.hpp"
#include "kernels/attention/scratch.hpp"
#include "kernels/entry_points.hpp"
#include "kernels/product/streaming.hpp"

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
    // A mask is followed tile by tile. Otherwise long spans of keys keep memory streaming.
    span_ = problem.mask.form != Form::absent ? kTileKeys : larger(1, smaller(8, kScoreTiles / rows)) * kTileKeys;
    heads_ = scratch.take<Head>(task.heads.size());
    softmaxes_ = scratch.take<RunningSoftmax<T>>(rows);
    queries_ = scratch.take<T>(rows * query_step_);
    scores_ = scratch.take<T>(larger(rows, kScoreTiles) * kTileKeys);
    recent_ = scratch.take<T>(rows * value_step_);
    settled_ = scratch.take<T>(rows * value_step_);
    spare_ = scratch.take<T>(problem.bias.form != Form::absent ? kScoreTiles * kTileKeys : 0);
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
      const Range keys = heads_[0].seen_by_any(block_);
      bool has_settled = false;
      for (Index first = keys.begin, unsettled = 0; first < keys.end; first += span_) {
        const Range seen = trimmed(keys.within({first, first + span_}));
        if (seen.empty()) continue;
        accumulate(seen);
        if ((unsettled += span_) < kSettleTiles * kTileKeys) continue;
        for (Index row = 0; row < rows_; ++row) {
          softmaxes_[row].settle(recent(row), settled(row), value_vectors(), kLanes<T>, !has_settled);
        }
        has_settled = true;
        unsettled = 0;
      }
      for (Index row = 0; row < rows_; ++row) finish(row, has_settled);
    }
  }

 private:
  static constexpr Index kScoreTiles = 32;  // room for scores, in tiles of one query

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

  // Without the keys at either end that the mask hides from all heads.
  Range trimmed(Range tile) {
    if (!heads_[0].mask.given()) return tile;
    Range seen{tile.end, tile.begin};
    for (Index h = 0; h < (problem_.mask.strides[1] == 0 ? 1 : task_.heads.size()); ++h) {
      find_visible(visible_, heads_[h], block_, tile);
      if (!visible_.keys.empty())
        seen = {smaller(seen.begin, visible_.keys.begin), larger(seen.end, visible_.keys.end)};
    }
    return seen;
  }

  // How many elements ahead of the arithmetic memory is fetched: a few cache lines down a column, or a few rows.
  static Index fetch_distance(const Matrix& tokens) {
    if (tokens.row_step == 1) return 256;
    return tokens.row_step == tokens.cols && streams_best_unaided() ? 0 : 16 * tokens.row_step;
  }

  void accumulate(Range keys) {
    const PackedRows<T> scores{scores_, rows_, span_};
    const Matrix K = heads_[0].keys(keys), V = heads_[0].values(keys);
    multiply_streaming<T>({queries_, rows_, query_step_}, K.transposed(), fetch_distance(K), scores, false);
    for (Index h = 0; h < task_.heads.size(); ++h) weigh(heads_[h], keys, h * block_.size());
    multiply_streaming<T>(scores, V, fetch_distance(V), {recent_, rows_, value_step_}, true);
  }

  // Turns one head's scores into weights.
  void weigh(const Head& head, Range keys, Index first_row) {
    const Index vectors = divide_up(keys.size(), kLanes<T>);
    const auto each_tile = [&](auto visit) {
      for (Index at = 0; at < keys.size(); at += kTileKeys) {
        find_visible_in_all(visible_, head, block_, keys.piece(at / kTileKeys, kTileKeys));
        visit(ScoreTile<T, Lanes::along_keys>(head, visible_, scores_ + first_row * span_ + at, span_));
      }
    };
    Vector<T> maxima[kLanes<float>];
    for (Index i = 0; i < block_.size(); ++i) {
      const Survey<T> raw = survey(scores_ + (first_row + i) * span_, vectors, kLanes<T>);
      maxima[i] = raw.maximum;
      softmaxes_[first_row + i].trouble += raw.squares;
    }
    bool adjusted = false;
    each_tile([&](const auto& tile) { adjusted |= tile.adjust(spare_); });

    for (Index i = 0; i < block_.size(); ++i) {
      const Index row = first_row + i;
      RunningSoftmax<T>& softmax = softmaxes_[row];
      const T top = max_of_lanes(adjusted ? survey(scores_ + row * span_, vectors, kLanes<T>).maximum : maxima[i]);
      if (top > softmax.maximum[0]) {
        const Vector<T> keep = softmax.raise(splat(top));
        for (Index at = 0; at < value_step_; at += kLanes<T>) store(recent(row) + at, load(recent(row) + at) * keep);
      }
      softmax.weigh(scores_ + row * span_, vectors, kLanes<T>);
    }
    if (problem_.scoring.dropout > 0) each_tile([](const auto& tile) { tile.drop(); });
  }

  void finish(Index row, bool has_settled) {
    const Head& head = heads_[row / block_.size()];
    const Index i = block_.begin + row % block_.size();
    RunningSoftmax<T>& softmax = softmaxes_[row];
    if (has_settled) softmax.gather(recent(row), settled(row), value_vectors(), kLanes<T>);
    const T sum = sum_of_lanes(softmax.sum);
    softmax.normalise(recent(row), value_vectors(), kLanes<T>, splat(sum));
    if (!is_finite(sum_of_lanes(softmax.trouble))) return exact_forward(head, i);
    unpack(recent(row), 0, head.output.row_block({i, i + 1}), dropout_scale<T>(head));
    write_statistics<T>(head, i, softmax.maximum[0], sum / kBoost);
  }

  const Problem& problem_;
  const Task& task_;
  Index query_step_, value_step_;
  Index span_;     // keys taken at a time
  Range block_{};  // the queries at hand, the same in each head
  Index rows_ = 0;
  Head* heads_;
  Visibility visible_;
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
