// Two softmax states over different keys become the state over both.
#include "attention/merge.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "base/float_modes.hpp"
#include "base/tensors.hpp"
#include "heed/detail/library.hpp"
#include "kernels/table.hpp"

namespace heed::detail {
namespace {

// Sets row = own * row + others * other, where own + others = 1.
template <class T>
void mix_rows(const Matrix& row, double own, const Matrix& other, double others) {
  constexpr Index kLength = 128;
  const auto copy = kernels_for(row.type).copy;
  T a[kLength], b[kLength];
  for (Index piece = 0; piece * kLength < row.cols; ++piece) {
    const Range columns = Range{0, row.cols}.piece(piece, kLength);
    copy(row.block({0, 1}, columns), row_major(a, 1, columns.size(), 0));
    copy(other.block({0, 1}, columns), row_major(b, 1, columns.size(), 0));
    for (Index c = 0; c < columns.size(); ++c) {
      const auto mixed = static_cast<T>(own * a[c] + others * b[c]);
      a[c] = std::min(std::max(mixed, std::min(a[c], b[c])), std::max(a[c], b[c]));  // rounding must not overflow
    }
    copy(row_major(a, 1, columns.size(), 0), row.block({0, 1}, columns));
  }
}

}  // namespace

Index partial_state_bytes(const Problem& problem, Index rows) {
  const Index row_bytes = 2 * bytes_of(Type::float64) + problem.value_width * bytes_of(problem.arithmetic);
  return round_up(rows * row_bytes, kCacheLine);
}

StateRows partial_state_rows(const Problem& problem, std::byte* memory, Index rows, Range wanted) {
  auto* const statistics = reinterpret_cast<double*>(memory);
  const Matrix outputs{statistics + 2 * rows, rows, problem.value_width, problem.value_width, 1, problem.arithmetic};
  return {outputs.row_block(wanted), row_major(statistics, rows, 1, 1).row_block(wanted),
          row_major(statistics + rows, rows, 1, 1).row_block(wanted)};
}

void merge(const StateRows& total, const StateRows& part) {
  const auto mix = total.output.type == Type::float64 ? mix_rows<double> : mix_rows<float>;
  for (Index i = 0; i < total.output.rows; ++i) {
    double &maximum = *total.maximum.as<double>().row(i), &sum = *total.sum.as<double>().row(i);
    const double part_maximum = *part.maximum.as<double>().row(i), part_sum = *part.sum.as<double>().row(i);
    if (part_sum == 0) continue;
    const double top = sum == 0 ? part_maximum : std::max(maximum, part_maximum);
    const double own = sum == 0 ? 0 : sum * std::exp(maximum - top), others = part_sum * std::exp(part_maximum - top);
    maximum = top;
    sum = own + others;
    mix(total.output.row_block({i, i + 1}), own / sum, part.output.row_block({i, i + 1}), others / sum);
  }
}

void merge_states(const Outputs& total, const Outputs& share) {
  const Index heads = total.output.form == Form::matrix ? total.maximum.shape[3] : total.output.shape[1];
  if (heads < 1) refuse("the total state has no heads: its maximum is ", shape_text(total.maximum));
  const Tensor output = split_heads("the total's output", total.output, heads);
  const Axes rows{output.shape[0], heads, output.shape[2], output.shape[3]};
  const Axes column{output.shape[0], heads, output.shape[2], 1};
  const Outputs to{output, with_shape("the total's maximum", total.maximum, Type::float64, column),
                   with_shape("the total's sum", total.sum, Type::float64, column)};
  const Outputs from{with_shape("the share's output", share.output, output.type, rows),
                     with_shape("the share's maximum", share.maximum, Type::float64, column),
                     with_shape("the share's sum", share.sum, Type::float64, column)};
  check_disjoint(
      {{"the total's output", to.output}, {"the total's maximum", to.maximum}, {"the total's sum", to.sum}},
      {{"the share's output", from.output}, {"the share's maximum", from.maximum}, {"the share's sum", from.sum}});
  const DefaultFloatModes modes;
  for (Index batch = 0; batch < rows[0]; ++batch) {
    for (Index head = 0; head < heads; ++head) {
      const auto of = [&](const Outputs& state) {
        return StateRows{matrix_of(state.output, batch, head), matrix_of(state.maximum, batch, head),
                         matrix_of(state.sum, batch, head)};
      };
      merge(of(to), of(from));
    }
  }
}

}  // namespace heed::detail
