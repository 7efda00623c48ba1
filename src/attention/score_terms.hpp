// This is the score rule for the code that works a number at a time: the exact fallback, and the formula on scalars
// that have no kernels.
#pragma once

#include <algorithm>

#include "base/wide.hpp"
#include "kernels/attention/sparse/pattern.hpp"

namespace heed::detail {

inline constexpr Wide kHidden = -kWideInfinity;

inline Wide within_double(Wide x) {
  constexpr Wide kLargest = std::numeric_limits<double>::max();
  return std::clamp(x, -kLargest, kLargest);
}

struct WideMath {
  using Real = Wide;
  static Wide abs(Wide x) { return size_of(x); }
  static Wide tanh(Wide x) { return abs(x) < 1e-10 ? x : Wide(std::tanh(static_cast<double>(within_double(x)))); }
};

// Returns what the distance and the bias add to the score of query i and a key j that it sees by position, or kHidden.
inline Wide term_in_reach(const Head& head, Index i, Index j) {
  if (head.mask.given() && !*head.mask.as<bool>().at(i, j)) return kHidden;
  const Wide bias = head.bias.given() ? read(head.bias, i, j) : 0;
  if (!head.scoring->uses(Use::kDistance)) return bias;
  return ScoreRule<WideMath>(*head.scoring).add_distance<Wide>(bias, Wide(j - i) - head.positions.offset, head.slope);
}

// Returns the same for an edge, with its bias. A term of -inf hides even one of NaN.
inline Wide term_of_edge(const Head& head, const Matrix& edge_bias, Index i, const EdgeList& edges, Index e) {
  const Wide term = term_in_reach(head, i, edges.keys[e]);
  const Wide own = edge_bias.given() ? read(edge_bias, edges.numbers[e], 0) : 0;
  return term == kHidden || own == kHidden ? kHidden : term + own;
}

}  // namespace heed::detail
