#include "attention/score_terms.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "base/tensors.hpp"

namespace heed::detail {

Wide added_term(const Head& head, Index i, Index j) {
  if (head.seen_by_any({i, i + 1}).within({j, j + 1}).empty()) return kHidden;
  if (head.mask.given() && !*static_cast<const bool*>(head.mask.at(i, j))) return kHidden;
  const Wide bias = head.bias.given() ? read(head.bias, i, j) : 0;
  return bias - head.slope * std::abs(static_cast<Wide>(i - j) + head.offset);
}

void score_terms(const Inputs& inputs, const Options& options, const Tensor& terms) {
  Problem problem = make_problem(inputs, options);
  if (options.dropout > 0 || options.score_function) {
    refuse("dropout and score_function need float, double or a 16-bit type");
  }
  problem.outputs.weights = split_heads("terms", terms, problem.heads);
  std::fill_n(static_cast<Wide*>(terms.data), element_count(terms), kHidden);
  for (Index task = 0; task < problem.sequences * problem.heads; ++task) {
    const Head head = head_of(problem, task / problem.heads, task % problem.heads);
    for (Index i = 0; i < head.weights.rows; ++i) {
      for (Index j = 0; j < head.weights.cols; ++j) write(head.weights, i, j, added_term(head, i, j));
    }
  }
}

}  // namespace heed::detail
