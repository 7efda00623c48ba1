#include "attention/exact.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "attention/score_terms.hpp"
#include "base/scratch.hpp"
#include "kernels/elementwise/dropout.hpp"
#include "kernels/table.hpp"

namespace heed::detail {
namespace {

Wide within_double(Wide x) {
  constexpr Wide kLargest = std::numeric_limits<double>::max();
  return std::clamp(x, -kLargest, kLargest);
}

// 0 for a dropped weight, and otherwise what makes up for the dropped ones.
double dropout_factor(const Head& head, Index i, Index j) {
  if (head.scoring->dropout == 0) return 1;
  const std::uint32_t query = scramble(static_cast<std::uint32_t>(i) + head.query_seed);
  const std::uint32_t key = scramble(static_cast<std::uint32_t>(j) + head.key_seed);
  return dropout_draw(query ^ key) < head.dropped_below ? 0 : 1 / (1 - head.scoring->dropout);
}

// A key that the query sees by position, mask and bias.
struct Key {
  Index position;
  const KeyRun& run;
  Wide term;
};

// Calls visit(key) for each of them among `keys`, until it returns false.
template <class Visit>
void for_visible_keys(const Head& head, Index i, Range keys, Visit visit) {
  const Reach reach = head.positions.seen_by_any({i, i + 1});
  for (Range next = reach.run_from(keys.begin).within(keys); !next.empty();
       next = reach.run_from(next.end).within(keys)) {
    const KeyRun run = head.source.run(next);
    next = run.positions;
    for (Index j = next.begin; j < next.end; ++j) {
      const Wide term = term_in_reach(head, i, j);
      if (term != kHidden && !visit(Key{j, run, term})) return;
    }
  }
}

// T is the kernels' type. Scores are long double, and sums over features need only a type that is wider than T.
template <class T>
class Exact {
 public:
  Exact(const TaskShape& shape, bool is_backward, Scratch&& scratch)
      : d_(shape.key_width),
        v_(shape.value_width),
        query_(scratch.take<Sum>(d_)),
        output_(scratch.take<Sum>(v_)),
        row_(scratch.take<T>(larger(d_, v_))),
        d_output_(scratch.take<Sum>(is_backward ? v_ : 0)),
        d_query_(scratch.take<Sum>(is_backward ? d_ : 0)),
        is_spoiled_(scratch.take<bool>(is_backward ? shape.keys : 0)),
        bytes_(scratch.used()) {}

  Index bytes() const { return bytes_; }

  void forward(const Head& head, Index i) {
    attend(head, i);
    for (Index c = 0; c < head.output.cols; ++c) write(head.output, i, c, output_[c]);
    if (head.maximum.given()) {
      write(head.maximum, i, 0, sum_ == 0 ? kHidden : within_double(maximum_));
      write(head.sum, i, 0, sum_);
    }
    if (!head.weights.given()) return;
    fill_zero(head.weights.row_block({i, i + 1}));
    for_visible_keys(head, i, head.positions.keys, [&](const Key& key) {
      const Score score = score_of(head, i, key);
      if (score.is_visible)
        write(head.weights, i, key.position, weight(score.value) * dropout_factor(head, i, key.position));
      return true;
    });
  }

  void backward(const Head& head, const HeadGradients& gradients, Index i, Range keys) {
    attend(head, i);
    if (!sees_a_key_) return;
    widen(gradients.d_output, i, d_output_);
    Sum mean = 0;
    for (Index c = 0; c < v_; ++c) mean += d_output_[c] * output_[c];
    if (gradients.sink_terms.given()) write(gradients.sink_terms, i, 0, -weight(head.sink) * mean);
    if (std::isnan(sum_)) return spread_nan(head, gradients, i, keys);

    std::fill_n(d_query_, d_, Sum(0));
    for_visible_keys(head, i, keys, [&](const Key& key) {
      const Score score = score_of(head, i, key);
      if (!score.is_visible) return true;
      const Index j = key.position;
      const Sum share = weight(score.value), factor = dropout_factor(head, i, j);
      const Sum d_score = share * (factor * dot(d_output_, value_of(key), v_) - mean);
      const auto d_product = static_cast<Sum>(d_score * score.derivative);
      add_to_row(gradients.values, j, share * factor, d_output_);
      add_to_row(gradients.keys, j, d_product, query_);
      add_scaled(d_query_, d_product, key_of(key), d_);
      if (gradients.bias.given()) write(gradients.bias, i, j, read(gradients.bias, i, j) + d_score);
      return true;
    });
    add_to_row(gradients.queries, i, 1, d_query_);
  }

 private:
  using Sum = std::conditional_t<std::is_same_v<T, float>, double, long double>;
  static constexpr Sum kNaN = std::numeric_limits<Sum>::quiet_NaN();

  struct Score {
    bool is_visible;  // unless the score function hides the key
    Wide value;
    Wide derivative;  // of the value by q·k
  };

  static Sum dot(const Sum* a, const T* b, Index size) {
    constexpr Index kChains = sizeof(Sum) > sizeof(double) ? 4 : 8;
    Sum sums[kChains] = {}, total = 0;
    Index c = 0;
    for (; c + kChains <= size; c += kChains) {
      for (Index k = 0; k < kChains; ++k) sums[k] += a[c + k] * b[c + k];
    }
    for (; c < size; ++c) total += a[c] * b[c];
    for (const Sum sum : sums) total += sum;
    return total;
  }

  static void add_scaled(Sum* to, Sum factor, const T* row, Index size) {
    for (Index c = 0; c < size; ++c) to[c] += factor * row[c];
  }

  static void add_to_row(const Matrix& gradient, Index r, Sum factor, const Sum* terms) {
    T* const row = gradient.as<T>().row(r);
    const Index step = gradient.col_step;
    for (Index c = 0; c < gradient.cols; ++c) row[c * step] = static_cast<T>(row[c * step] + factor * terms[c]);
  }

  // Valid until the next call.
  const T* row_of(const Matrix& matrix, Index r) const {
    if (matrix.type != kTypeOf<T>) {
      kernels_for(kTypeOf<T>).copy(matrix.row_block({r, r + 1}), row_major(row_, 1, matrix.cols, 0));
      return row_;
    }
    const T* const row = matrix.as<T>().row(r);
    if (matrix.col_step == 1) return row;
    for (Index c = 0; c < matrix.cols; ++c) row_[c] = row[c * matrix.col_step];
    return row_;
  }
  const T* key_of(const Key& key) const {
    const Index j = key.position - key.run.positions.begin;
    if (!key.run.is_quantised()) return row_of(key.run.keys, j);
    for (Index c = 0; c < d_; ++c) row_[c] = key.run.quantised.key(j, c);
    return row_;
  }
  const T* value_of(const Key& key) const {
    const Index j = key.position - key.run.positions.begin;
    if (!key.run.is_quantised()) return row_of(key.run.values, j);
    for (Index c = 0; c < v_; ++c) row_[c] = key.run.quantised.value(j, c);
    return row_;
  }
  void widen(const Matrix& matrix, Index r, Sum* to) const { std::copy_n(row_of(matrix, r), matrix.cols, to); }

  Score score_of(const Head& head, Index i, const Key& key) const {
    const Scoring& scoring = *head.scoring;
    Score score{true, static_cast<Wide>(dot(query_, key_of(key), d_)) * scoring.scale, scoring.scale};
    if (scoring.softcap > 0) {
      const Wide ratio = score.value / scoring.softcap;
      const Wide squashed = std::abs(ratio) < 1e-10 ? ratio : std::tanh(static_cast<double>(within_double(ratio)));
      score.value = scoring.softcap * squashed;
      score.derivative *= 1 - squashed * squashed;
    }
    if (scoring.function != nullptr) {
      auto value = static_cast<double>(within_double(score.value));
      double derivative = 1;
      scoring.function->apply(
          ScoreBlock<double>{&value, &derivative, 1, head.sequence, head.index, i, 1, key.position, 1});
      score = {value != kHidden, value, score.derivative * derivative};
    }
    score.value += key.term;
    return score;
  }

  static Sum flushed(Sum x) { return x < std::numeric_limits<T>::min() ? 0 : x; }
  // exp(score - maximum), where a score of -inf weighs nothing.
  Sum power(Wide score) const {
    const Wide exponent = score - maximum_;
    return score == kHidden || exponent < -1000 ? 0 : flushed(std::exp(static_cast<double>(exponent)));
  }
  Sum weight(Wide score) const { return flushed(power(score) / sum_); }

  // Sets the softmax of one query, and its output.
  void attend(const Head& head, Index i) {
    widen(head.queries, i, query_);
    std::fill_n(output_, v_, Sum(0));
    maximum_ = head.sink;
    sum_ = power(head.sink);
    sees_a_key_ = false;
    bool is_nan = false;
    const auto take = [&](const Key& key, bool only_looking) {
      const Score score = score_of(head, i, key);
      if (!score.is_visible) return true;
      sees_a_key_ = true;
      is_nan = !(score.value < -kHidden);
      if (is_nan) nan_key_ = key.position;
      if (!is_nan && !only_looking) add(score.value, dropout_factor(head, i, key.position), key);
      return !is_nan;
    };
    // One score of NaN or +inf settles the row, and the key that gave one last time is the likeliest.
    for_visible_keys(head, i, {nan_key_, nan_key_ + 1}, [&](const Key& key) { return take(key, true); });
    if (!is_nan) for_visible_keys(head, i, head.positions.keys, [&](const Key& key) { return take(key, false); });
    if (is_nan) maximum_ = sum_ = kNaN;
    for (Index c = 0; sees_a_key_ && c < v_; ++c) {
      output_[c] = is_nan ? kNaN : output_[c] / sum_;
      if (std::isfinite(output_[c]) && head.scoring->dropout == 0) {
        output_[c] = static_cast<Sum>(within_double(output_[c]));  // a mean overflows by rounding alone
      }
    }
  }

  void add(Wide score, Sum factor, const Key& key) {
    if (score > maximum_) {
      const Wide before = maximum_;
      maximum_ = score;
      const Sum keep = power(before);
      sum_ *= keep;
      for (Index c = 0; c < v_; ++c) output_[c] *= keep;
    }
    const Sum share = power(score);
    sum_ += share;
    if (v_ > 0) add_scaled(output_, share * factor, value_of(key), v_);
  }

  // The gradients of a query whose weights are NaN. Each key is spoiled only once.
  void spread_nan(const Head& head, const HeadGradients& gradients, Index i, Range keys) {
    if (std::exchange(spoiled_head_, head.index) != head.index)
      std::fill(is_spoiled_ + keys.begin, is_spoiled_ + keys.end, false);
    std::fill_n(d_output_, v_, kNaN);
    std::fill_n(d_query_, d_, kNaN);
    bool sees_one = false;
    for_visible_keys(head, i, keys, [&](const Key& key) {
      const Index j = key.position;
      if (sees_one && is_spoiled_[j] && !gradients.bias.given()) return true;
      if (head.scoring->function != nullptr && !score_of(head, i, key).is_visible) return true;
      sees_one = true;
      if (gradients.bias.given()) write(gradients.bias, i, j, kNaN);
      if (std::exchange(is_spoiled_[j], true)) return true;
      add_to_row(gradients.keys, j, 1, d_query_);
      add_to_row(gradients.values, j, 1, d_output_);
      return true;
    });
    if (sees_one) add_to_row(gradients.queries, i, 1, d_query_);
  }

  Index d_, v_;
  Sum *query_, *output_;
  T* row_;
  Sum *d_output_, *d_query_;
  bool* is_spoiled_;
  Index bytes_;

  bool sees_a_key_ = false;
  Wide maximum_ = 0;
  Sum sum_ = 0;
  Index nan_key_ = -1, spoiled_head_ = -1;
};

template <class Visit>
void with_exact(const TaskShape& shape, bool is_backward, const Doubts& doubts, void* scratch, const Visit& visit) {
  const auto each = [&](auto exact) {
    for (Index k = 0; k < doubts.count; ++k) visit(exact, *doubts.queries[k].head, doubts.queries[k].index);
  };
  doubts.queries->head->queries.type == Type::float64 ? each(Exact<double>(shape, is_backward, Scratch(scratch)))
                                                      : each(Exact<float>(shape, is_backward, Scratch(scratch)));
}

}  // namespace

const Kernel kDoubtEverything{[](const TaskShape& /*shape*/) { return Index{0}; },
                              [](const TaskShape& shape, const Task& task, void* /*scratch*/, Doubts& doubts) {
                                Index first = 0;
                                for (const Head* head = task.heads; head != task.heads + task.head_count; ++head) {
                                  const Range rows = task.rows.within({first, first + head->queries.rows});
                                  for (Index row = rows.begin; row < rows.end; ++row) doubts.add(*head, row - first);
                                  if (shape.is_stacked) first += head->queries.rows;
                                }
                              }};

Index exact_scratch_bytes(const TaskShape& shape, bool is_backward) {
  return Exact<double>(shape, is_backward, Scratch()).bytes();
}

void exact_forward(const TaskShape& shape, const Doubts& doubts, void* scratch) {
  with_exact(shape, false, doubts, scratch, [](auto& exact, const Head& head, Index i) { exact.forward(head, i); });
}

void exact_backward(const TaskShape& shape, const Task& task, Range all_keys, const Doubts& doubts, void* scratch) {
  with_exact(shape, true, doubts, scratch, [&](auto& exact, const Head& head, Index i) {
    Head whole = head;
    whole.positions.keys = all_keys;
    exact.backward(whole, task.gradients[&head - task.heads], i, head.positions.keys);
  });
}

}  // namespace heed::detail
