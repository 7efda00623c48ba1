#include "attention/backward/shares.hpp"

#include <cmath>
#include <limits>

#include "attention/backward/buffers.hpp"
#include "attention/forward.hpp"
#include "attention/heads.hpp"
#include "base/parallel_for.hpp"

namespace heed::detail {
namespace {

template <class T>
Share share_of(const Head& own, const Head& merged, const MatrixOf<T>& d_output, Index i) {
  const double own_maximum = *own.maximum.as<double>().row(i), own_sum = *own.sum.as<double>().row(i);
  const double maximum = *merged.maximum.as<double>().row(i), sum = *merged.sum.as<double>().row(i);
  if (!(own_sum > 0)) return {};  // Its weights are then all zero, or NaN.

  bool outputs_differ = false;
  double surplus = 0;
  for (Index c = 0; c < d_output.cols; ++c) {
    const double a = *own.output.as<T>().at(i, c), b = *merged.output.as<T>().at(i, c);
    if (a == b) continue;
    outputs_differ = true;
    surplus += *d_output.at(i, c) * (a - b);
  }
  // A state that was merged from shares of these very keys may differ in the rounding of a huge maximum alone.
  const double rounding = 64 * std::numeric_limits<T>::epsilon() * std::abs(own_maximum);
  if (!outputs_differ && own_sum == sum && std::abs(own_maximum - maximum) <= rounding) return {};
  const double fraction = own_sum * std::exp(own_maximum - maximum) / sum;
  return {fraction > 1 ? 1 : fraction, surplus};
}

template <class T>
void write_shares(const Head& own, const Head& merged, const HeadGradients& gradients) {
  for (Index i = 0; i < own.queries.rows; ++i) {
    const Share share = share_of(own, merged, gradients.d_output.as<T>(), i);
    *gradients.shares.as<double>().at(i, 0) = share.fraction;
    *gradients.shares.as<double>().at(i, 1) = share.surplus;
  }
}

}  // namespace

Shares::Shares(const Problem& problem, const Tensor& d_output, Index workers)
    : memory_(problem.options->workspace, lay_out(Scratch(), d_output), CallMemory::kAcrossPasses) {
  lay_out(Scratch(memory_.data()), d_output);
  fill_zero(shares_);
  Problem own = problem;
  own.outputs = own_;
  run_forward(own);

  GradientTensors tensors;
  tensors.d_output = d_output;
  tensors.shares = shares_;
  const auto write_head = problem.arithmetic == Type::float64 ? write_shares<double> : write_shares<float>;
  parallel_for(problem.options->executor, workers, problem.sequences * problem.heads, [&](Index task, Index) {
    const Sequence sequence = sequence_of(problem, task / problem.heads);
    const Index h = task % problem.heads;
    write_head(head_of(own, sequence, h), head_of(problem, sequence, h),
               head_gradients_of(problem, tensors, sequence, h));
  });
}

Index Shares::lay_out(Scratch&& scratch, const Tensor& d_output) {
  own_ = take_state(scratch, d_output);
  shares_ = take_rows(scratch, d_output, Type::float64, 2);
  return scratch.used();
}

}  // namespace heed::detail
