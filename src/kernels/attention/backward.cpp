// The backward pass a tile at a time. With weights P = exp(S - maximum) / sum, recomputed from the saved state:
//   dV = Pᵀ·dO     dP = dO·Vᵀ     dS = P ∘ (dP - rowsum(dO ∘ O))     dQ = dS·K·scale     dK = dSᵀ·Q·scale
// Every product is added to the caller's gradients, which start at zero.
#include "attention/exact.hpp"
#include "kernels/attention/running_softmax.hpp"
#include "kernels/attention/score_tile.hpp"
#include "kernels/attention/scratch.hpp"
#include "kernels/attention/tile_products.hpp"
#include "kernels/entry_points.hpp"

namespace heed::detail::HEED_ISA {
namespace {

// Not finite if an element is not. `room` serves a matrix that has no contiguous lines.
template <class T>
T sum_of_squares(const Matrix& matrix, T* room) {
  const Matrix dense = matrix.col_step == 1 || matrix.row_step == 1 ? matrix : pack_in_order(matrix, room);
  const Matrix lines = dense.col_step == 1 ? dense : dense.transposed();
  Vector<T> sum{};
  for (Index r = 0; r < lines.rows; ++r) {
    const T* line = static_cast<const T*>(lines.data) + r * lines.row_step;
    Vector<T> line_sum{};
    for (Index c = 0; c < lines.cols; c += kLanes<T>) {
      const Vector<T> x = load_first<T>(line + c, smaller(kLanes<T>, lines.cols - c));
      line_sum += x * x;
    }
    sum += line_sum;
  }
  return sum_of_lanes(sum);
}

template <class T>
class Backward {
 public:
  Backward(const Problem& problem, const Task& task, Scratch& scratch)
      : problem_(problem),
        task_(task),
        d_(problem.key_width),
        v_(problem.value_width),
        key_step_(round_up(d_, kLanes<T>)),
        value_step_(round_up(v_, kLanes<T>)) {
    // A panel's five buffers should stay in the second-level cache.
    const Index blocks = divide_up(task.queries.size(), kBlock);
    const Index fitting = larger(1, kPanelBytes / (kBlock * (3 * key_step_ + 2 * value_step_) * Index{sizeof(T)}));
    panel_queries_ = divide_up(blocks, larger(1, divide_up(blocks, fitting))) * kBlock;
    const Index room = smaller(blocks, fitting) * kBlock;
    for (T** tile : {&weights_, &d_scores_, &derivatives_}) *tile = scratch.take<T>(kTileKeys * kBlock);
    key_tile_ = scratch.take<T>(room_to_pack<T>(kTileKeys, d_));
    value_tile_ = scratch.take<T>(room_to_pack<T>(kTileKeys, v_));
    d_keys_ = scratch.take<T>(kTileKeys * key_step_);
    d_values_ = scratch.take<T>(kTileKeys * value_step_);
    output_columns_ = scratch.take<T>(v_ * kBlock);
    for (T** panel : {&query_columns_, &query_rows_, &d_queries_}) *panel = scratch.take<T>(room * key_step_);
    for (T** panel : {&d_output_columns_, &d_output_rows_}) *panel = scratch.take<T>(room * value_step_);
    for (T** column : {&maximum_, &inverse_sum_, &mean_}) *column = scratch.take<T>(room);
    is_troubled_ = scratch.take<bool>(room);
    is_tame_block_ = scratch.take<bool>(room / kBlock);
  }

  void run() {
    for (Index index = task_.heads.begin; index < task_.heads.end; ++index) {
      head_ = head_of(problem_, task_.sequence, index);
      gradients_ = head_gradients_of(problem_, task_.sequence, index);
      const Range queries = task_.queries.within({0, head_.queries.rows});
      all_keys_are_tame_ = true;
      for_each_tile(head_.seen_by_any(queries), [&](Range tile) { all_keys_are_tame_ &= are_tame(tile); });
      for (Index piece = 0; piece * panel_queries_ < queries.size(); ++piece) {
        panel_ = queries.piece(piece, panel_queries_);
        run_panel();
      }
    }
  }

 private:
  static constexpr Index kBlock = kBlockQueries<T>;
  static constexpr Index kPanelBytes = Index{512} * 1024;
  static constexpr T kUnboost = T(1) / kBoost;
  // A query and a key whose squares add up to less cannot trouble the forward pass.
  static constexpr T kTameSquares = static_cast<T>(sizeof(T) == 4 ? 1e15 : 1e145);

  bool are_tame(Range tile) const {
    return sum_of_squares(head_.keys(tile), key_tile_) < kTameSquares &&
           is_finite(sum_of_squares(head_.values(tile), value_tile_));
  }

  // A wild key, even a hidden one, sends a block's rows to the exact fallback in the forward pass. The tiles would not
  // reproduce the maximum and sum that it saved, so the same rows go there again.
  bool meets_only_tame_keys(Range rows) {
    if (all_keys_are_tame_) return true;
    bool tame = true;
    for_each_tile(head_.seen_by_any(rows), [&](Range tile) {
      find_visible(visible_, head_, rows, tile);
      tame = tame && (visible_.keys.empty() || are_tame(visible_.keys));
    });
    return tame;
  }

  // Calls visit(rows, first), where `first` is the block's first row within the panel.
  template <class Visit>
  HEED_INLINE void each_block(Visit visit) {
    for (Index b = 0; b * kBlock < panel_.size(); ++b) visit(panel_.piece(b, kBlock), b * kBlock);
  }

  void run_panel() {
    const Range keys = head_.seen_by_any(panel_).within(task_.keys);
    if (keys.empty()) return;
    started_ = 0;
    each_block([&](Range rows, Index first) { is_tame_block_[first / kBlock] = meets_only_tame_keys(rows); });
    for_each_tile(keys, [&](Range tile) {
      bool packed = false;
      plan_ahead(tile, next_tile(tile, keys));
      each_block([&](Range rows, Index first) {
        find_visible(visible_, head_, rows, tile);
        if (visible_.keys.empty() || !is_tame_block_[first / kBlock]) return;
        if (!packed) start_tile(tile);
        packed = true;
        start_through(first);
        accumulate(first, tile);
      });
      if (!packed) return;
      unpack_adding(d_keys_, key_step_, gradients_.keys.row_block(tile), kUnboost);
      unpack_adding(d_values_, value_step_, gradients_.values.row_block(tile), kUnboost);
    });
    each_block([&](Range rows, Index first) {
      start_through(first);
      unpack_adding(d_queries_ + first * d_, kBlock, gradients_.queries.row_block(rows).transposed(),
                    static_cast<T>(head_.scoring->scale) * kUnboost);
    });
    for (Index i = 0; i < panel_.size(); ++i) {
      if (is_troubled_[i]) exact_backward(head_, gradients_, panel_.begin + i, task_.keys);
    }
  }

  void plan_ahead(Range tile, Range next) {
    lookahead_.clear();
    if (next.empty()) {
      lookahead_.add(gradients_.queries.row_block(panel_));
    } else {
      lookahead_.add(head_.keys(next));
      lookahead_.add(head_.values(next));
    }
    lookahead_.add(gradients_.keys.row_block(tile));
    lookahead_.add(gradients_.values.row_block(tile));
  }

  // Blocks are started as late as possible, so that their rows have time to arrive.
  void start_through(Index first) {
    for (; started_ <= first; started_ += kBlock) {
      start(panel_.piece(started_ / kBlock, kBlock), started_);
      const Range next = panel_.piece(started_ / kBlock + 1, kBlock);
      if (next.empty()) continue;
      for (const Matrix* rows : {&head_.queries, &gradients_.d_output, &head_.output})
        lookahead_.add(rows->row_block(next));
    }
  }

  void start(Range rows, Index first) {
    const auto scale = static_cast<T>(head_.scoring->scale);
    const Matrix queries = head_.queries.row_block(rows), d_output = gradients_.d_output.row_block(rows);
    pack(queries.transposed(), query_columns_ + first * d_, kBlock, scale);
    pack(queries, query_rows_ + first * key_step_, key_step_, scale);
    pack(d_output.transposed(), d_output_columns_ + first * v_, kBlock);
    pack(d_output, d_output_rows_ + first * value_step_, value_step_, dropout_scale<T>(head_));
    set_zero(d_queries_ + first * d_, d_ * kBlock);

    // The mean is summed in the same order as dP, so that they cancel exactly when one key has all the weight.
    T* const output = output_columns_;
    pack(head_.output.row_block(rows).transposed(), output, kBlock);
    for (Index lane = 0; lane < rows.size(); lane += kLanes<T>) {
      Vector<T> mean{};
      for (Index c = 0; c < v_; ++c)
        mean += load(output + c * kBlock + lane) * load(d_output_columns_ + first * v_ + c * kBlock + lane);
      const Vector<T> query_squares = survey(query_columns_ + first * d_ + lane, d_, kBlock).squares;
      for (Index i = 0; i < kLanes<T>; ++i) start_row(first + lane + i, mean[i], query_squares[i]);
    }
  }

  // Rows that the tiles must leave alone get an infinite maximum, and so weights of 0.
  void start_row(Index row, T mean, T query_squares) {
    const Index i = panel_.begin + row;
    maximum_[row] = kInfinity<T>;
    inverse_sum_[row] = mean_[row] = 0;
    is_troubled_[row] = false;
    if (i >= panel_.end) return;
    const double maximum = *static_cast<const double*>(head_.maximum.at(i, 0));
    const double sum = *static_cast<const double*>(head_.sum.at(i, 0));
    // A score function can make a maximum so large that only the exact fallback reproduces it. A bias that stands in
    // for a mask makes one too, but swamps the rounding.
    const bool fits = maximum < 1e15 && maximum >= (head_.bias.given() ? -double{kLargest<T>} : -1e15);
    if (is_tame_block_[row / kBlock] && query_squares < kTameSquares && fits && sum > 0 && is_finite(mean)) {
      maximum_[row] = static_cast<T>(maximum);
      inverse_sum_[row] = static_cast<T>(1 / sum);
      mean_[row] = mean;
      if (!gradients_.sink_terms.given()) return;
      const auto sink = static_cast<T>(head_.sink);  // as the maximum saw it
      *static_cast<double*>(gradients_.sink_terms.at(i, 0)) = -__builtin_exp(sink - maximum_[row]) / sum * mean;
      return;
    }
    is_troubled_[row] = sum != 0;
    set_zero(query_rows_ + row * key_step_, key_step_);
    set_zero(d_output_rows_ + row * value_step_, value_step_);
  }

  void start_tile(Range tile) {
    keys_ = pack_if_needed(head_.keys(tile), key_tile_);
    values_ = pack_if_needed(head_.values(tile), value_tile_);
    set_zero(d_keys_, tile.size() * key_step_);
    set_zero(d_values_, tile.size() * value_step_);
  }

  void accumulate(Index first, Range tile) {
    const Index queries = visible_.queries.size();
    const Matrix keys = rows_for(keys_, tile, visible_.keys);
    const ScoreTile<T> scores(head_, visible_, weights_, kBlock);
    const bool has_derivatives = head_.scoring->softcap > 0 || head_.scoring->function != nullptr;

    lookahead_.add(head_.bias.block(visible_.queries, visible_.keys));
    multiply_block(keys, query_columns_ + first * d_, weights_, queries, lookahead_);
    scores.adjust(d_scores_, has_derivatives ? derivatives_ : nullptr);
    multiply_block(rows_for(values_, tile, visible_.keys), d_output_columns_ + first * v_, d_scores_, queries,
                   lookahead_);
    differentiate_softmax(scores, first);
    if (gradients_.bias.given()) unpack_adding(d_scores_, kBlock, scores.part_of(gradients_.bias), kUnboost);
    if (has_derivatives) {
      scores.each_vector([&](Index at, Index, Index) {
        const Vector<T> d_score = load(d_scores_ + at);
        store(d_scores_ + at, d_score == T(0) ? d_score : d_score * load(derivatives_ + at));
      });
    }

    const Index skipped = visible_.keys.begin - tile.begin;
    add_by_key(weights_, d_output_rows_ + first * value_step_, d_values_ + skipped * value_step_, value_step_);
    multiply_block(keys.transposed(), d_scores_, d_queries_ + first * d_, queries, lookahead_, true);
    add_by_key(d_scores_, query_rows_ + first * key_step_, d_keys_ + skipped * key_step_, key_step_);
  }

  // From S and dP to the boosted P (after dropout) and dS.
  void differentiate_softmax(const ScoreTile<T>& scores, Index first) {
    const auto step = [
      weights = weights_, d_scores = d_scores_, maximum = maximum_ + first, inverse_sum = inverse_sum_ + first,
      mean = mean_ +
      first
    ](Index at, Index lane, auto after_dropout, T scale) __attribute__((always_inline)) {
      const Vector<T> exponent = load(weights + at) - load(maximum + lane);
      const auto counts = exponent >= kSmallestExponent<T>;  // not NaN either, which only troubled rows have
      const Vector<T> weight = counts ? exp<kBoost>(exponent) * load(inverse_sum + lane) : Vector<T>{};
      const Vector<T> d_weight = after_dropout(load(d_scores + at)) * scale - load(mean + lane);
      store(d_scores + at, counts ? weight * d_weight : Vector<T>{});
      store(weights + at, after_dropout(weight));
    };
    if (head_.scoring->dropout == 0) {
      return scores.each_vector([=](Index at, Index, Index lane) {
        step(
            at, lane, [](Vector<T> x) { return x; }, 1);
      });
    }
    scores.with_dropout([=, scale = dropout_scale<T>(head_)](Index at, Index lane, auto kept) {
      step(
          at, lane, [kept](Vector<T> x) { return kept ? x : Vector<T>{}; }, scale);
    });
  }

  // sums (keys × step) += tile (keys × queries) · rows (queries × step)
  void add_by_key(const T* tile, const T* rows, T* sums, Index step) {
    multiply(Product<T>{visible_.keys.size(), step / kLanes<T>, visible_.queries.size(), tile, kBlock, 1, rows, step,
                        sums, step, true, nullptr, 0, &lookahead_});
  }

  const Problem& problem_;
  const Task& task_;
  Index d_, v_, key_step_, value_step_, panel_queries_;
  Head head_;
  HeadGradients gradients_;
  Range panel_;
  Index started_ = 0;     // the blocks before this row of the panel
  Matrix keys_, values_;  // the packed tile
  bool all_keys_are_tame_ = true;
  Visibility visible_;
  Lookahead lookahead_;

  T *weights_, *d_scores_, *derivatives_;              // kTileKeys × kBlock
  T *key_tile_, *d_keys_, *value_tile_, *d_values_;    // kTileKeys × step
  T *query_columns_, *d_queries_, *d_output_columns_;  // for each block, width × kBlock
  T *query_rows_, *d_output_rows_;                     // panel × step
  T *maximum_, *inverse_sum_, *mean_;                  // panel
  T* output_columns_;                                  // v × kBlock
  bool *is_troubled_, *is_tame_block_;                 // for each row and each block of the panel
};

}  // namespace

template <class T>
Kernel backward_kernel() {
  return kernel_of<Backward<T>>();
}
template Kernel backward_kernel<float>();
template Kernel backward_kernel<double>();

}  // namespace heed::detail::HEED_ISA
