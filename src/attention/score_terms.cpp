#include "attention/score_terms.hpp"

#include <algorithm>

#include "attention/heads.hpp"
#include "base/errors.hpp"
#include "base/float_modes.hpp"
#include "base/tensors.hpp"

namespace heed::detail {

void score_terms(const Inputs& inputs, const Options& options, const Tensor& terms) {
  const DefaultFloatModes modes;
  Problem problem(inputs, options);
  if (options.dropout > 0 || options.score_function) {
    refuse("dropout and score_function need float, double or a 16-bit type");
  }
  problem.outputs.weights = split_heads("terms", terms, problem.heads);
  std::fill_n(static_cast<Wide*>(terms.data), element_count(terms), kHidden);
  for (Index task = 0; task < problem.sequences * problem.heads; ++task) {
    const Head head = head_of(problem, sequence_of(problem, task / problem.heads), task % problem.heads);
    for (Index i = 0; i < head.weights.rows; ++i) {
      const Reach reach = head.positions.seen_by_any({i, i + 1});
      for (const Range keys : {reach.global, reach.window}) {
        for (Index j = keys.begin; j < keys.end; ++j) write(head.weights, i, j, term_in_reach(head, i, j));
      }
    }
  }
}

}  // namespace heed::detail
