#include "attention/exact.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "attention/score_terms.hpp"
#include "kernels/elementwise/dropout.hpp"

namespace heed::detail {
namespace {

Wide within_double(Wide x) {
  constexpr Wide kLargest = std::numeric_limits<double>::max();
  return std::clamp(x, -kLargest, kLargest);
}

Wide dot(const Matrix& a, const Matrix& b) {
  Wide sum = 0;
  for (Index c = 0; c < a.cols; ++c) sum += read(a, 0, c) * read(b, 0, c);
  return sum;
}

// row += factor * term
void add_scaled(const Matrix& row, Wide factor, const Matrix& term) {
  for (Index c = 0; c < row.cols; ++c) write(row, 0, c, read(row, 0, c) + factor * read(term, 0, c));
}

Matrix row_of(const Matrix& matrix, Index i) { return matrix.row_block({i, i + 1}); }

struct Score {
  Index key;
  Wide value;
  Wide derivative;  // of the value by q·k
};

// Calls visit(score) for each of these keys that query i sees.
template <class Visit>
void for_visible_keys(const Head& head, Index i, Range keys, Visit visit) {
  const Scoring& scoring = *head.scoring;
  const Range seen = head.seen_by_any({i, i + 1}).within(keys);
  for (Index j = seen.begin; j < seen.end; ++j) {
    const Wide term = added_term(head, i, j);
    if (term == kHidden) continue;
    Score score{j, dot(row_of(head.queries, i), head.keys({j, j + 1})) * scoring.scale, scoring.scale};
    if (scoring.softcap > 0) {
      const Wide squashed = std::tanh(score.value / scoring.softcap);
      score.value = scoring.softcap * squashed;
      score.derivative *= 1 - squashed * squashed;
    }
    if (scoring.function != nullptr) {
      auto value = static_cast<double>(within_double(score.value));
      double derivative = 1;
      scoring.function->apply(ScoreBlock<double>{&value, &derivative, 1, head.sequence, head.index, i, 1, j, 1});
      if (value == kHidden) continue;
      score = {j, value, score.derivative * derivative};
    }
    score.value += term;
    visit(score);
  }
}

// 0 for a dropped weight, and otherwise what makes up for the dropped ones.
Wide dropout_factor(const Head& head, Index i, Index j) {
  const std::uint32_t query = scramble(static_cast<std::uint32_t>(i) + head.query_seed);
  const std::uint32_t key = scramble(static_cast<std::uint32_t>(j) + head.key_seed);
  return dropout_draw(query ^ key) < head.dropped_below ? 0 : 1 / (1 - Wide{head.scoring->dropout});
}

// The softmax of one query, and its output.
class Row {
 public:
  Row(const Head& head, Index i) : maximum_(head.sink), output_(static_cast<std::size_t>(head.held_values.cols)) {
    smallest_ =
        head.queries.type == Type::float64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
    for_visible_keys(head, i, head.valid_keys, [&](const Score& score) {
      sees_a_key_ = true;
      if (score.value > maximum_ || std::isnan(score.value)) maximum_ = score.value;
    });
    sum_ = head.sink == kHidden ? 0 : power(head.sink);
    for_visible_keys(head, i, head.valid_keys, [&](const Score& score) {
      const Wide share = power(score.value);
      sum_ += share;
      add_scaled(output(), share * dropout_factor(head, i, score.key), head.values({score.key, score.key + 1}));
    });
    for (Wide& x : output_) {
      x = sees_a_key_ ? x / sum_ : 0;
      if (std::isfinite(x) && head.scoring->dropout == 0) x = within_double(x);  // a mean overflows by rounding alone
    }
  }

  bool sees_a_key() const { return sees_a_key_; }
  Wide maximum() const { return maximum_; }
  Wide sum() const { return sum_; }
  Wide weight(Wide score) const { return flushed(power(score) / sum_); }
  Matrix output() const { return row_major(output_.data(), 1, static_cast<Index>(output_.size()), 0); }

 private:
  Wide flushed(Wide x) const { return x < smallest_ ? 0 : x; }
  Wide power(Wide score) const { return flushed(std::exp(score - maximum_)); }

  bool sees_a_key_ = false;
  Wide smallest_, maximum_, sum_;
  std::vector<Wide> output_;
};

}  // namespace

void exact_forward(const Head& head, Index i) {
  const Row row(head, i);
  for (Index c = 0; c < head.output.cols; ++c) write(head.output, i, c, read(row.output(), 0, c));
  if (head.maximum.given()) {
    write(head.maximum, i, 0, row.sum() == 0 ? kHidden : within_double(row.maximum()));
    write(head.sum, i, 0, row.sum());
  }
  if (!head.weights.given()) return;
  fill_zero(row_of(head.weights, i));
  for_visible_keys(head, i, head.valid_keys, [&](const Score& score) {
    write(head.weights, i, score.key, row.weight(score.value) * dropout_factor(head, i, score.key));
  });
}

void exact_backward(const Head& head, const HeadGradients& gradients, Index i, Range keys) {
  const Row row(head, i);
  if (!row.sees_a_key()) return;
  const Matrix d_output = row_of(gradients.d_output, i);
  const Wide mean = dot(d_output, row.output());
  if (gradients.sink_terms.given()) write(gradients.sink_terms, i, 0, -row.weight(head.sink) * mean);

  for_visible_keys(head, i, keys, [&](const Score& score) {
    const Index j = score.key;
    const Wide weight = row.weight(score.value);
    const Wide factor = dropout_factor(head, i, j);
    const Wide d_score = weight * (factor * dot(d_output, head.values({j, j + 1})) - mean);
    add_scaled(row_of(gradients.values, j), weight * factor, d_output);
    add_scaled(row_of(gradients.queries, i), d_score * score.derivative, head.keys({j, j + 1}));
    add_scaled(row_of(gradients.keys, j), d_score * score.derivative, row_of(head.queries, i));
    if (gradients.bias.given()) write(gradients.bias, i, j, read(gradients.bias, i, j) + d_score);
  });
}

}  // namespace heed::detail
