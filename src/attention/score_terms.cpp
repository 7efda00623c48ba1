#include "attention/score_terms.hpp"

#include <algorithm>
#include <vector>

#include "attention/heads.hpp"
#include "attention/planning.hpp"
#include "base/errors.hpp"
#include "base/float_modes.hpp"
#include "base/tensors.hpp"

namespace heed::detail {
namespace {

// Returns the term that gives a key the weights of two.
Wide joined_terms(Wide a, Wide b) {
  if (a == kHidden || b == kHidden) return a == kHidden ? b : a;
  return std::max(a, b) + std::log1p(std::exp(static_cast<long double>(-size_of(a - b))));
}

}  // namespace

Scoring score_terms(const Inputs& inputs, const Options& options, const Tensor& terms) {
  const DefaultFloatModes modes;
  Problem problem(inputs, options);
  if (problem.scoring.uses(Use::kDropout | Use::kScoreFunction)) {
    refuse("dropout and score_function need float, double or a 16-bit type");
  }
  check_supports(Use::kScoreRule | Use::kLists | Use::kEdgeBias, problem.scoring.options);
  problem.outputs.weights = split_heads("terms", terms, problem.heads);
  std::fill_n(static_cast<long double*>(terms.data), element_count(terms), -HUGE_VALL);
  if (!problem.sparsity || options.top_keys) problem.sparsity = every_key_of(problem);  // the caller picks top keys
  Sparsity& sparsity = *problem.sparsity;
  std::vector<Index> starts(static_cast<std::size_t>(problem.queries.shape[2]) + 1);
  std::vector<Index> keys(static_cast<std::size_t>(sparsity.most_edges) + 1), numbers(keys);
  if (sparsity.skips_gaps) count_edges(sparsity, starts.data());
  EdgeList edges{keys.data(), numbers.data(), 0};
  for (Index task = 0; task < problem.sequences * problem.heads; ++task) {
    const Sequence sequence = sequence_of(problem, task / problem.heads);
    const Head head = head_of(problem, sequence, task % problem.heads);
    const Pattern pattern = pattern_of(problem, sequence);
    const Matrix edge_bias = matrix_of(sparsity.edge_bias, sequence.batch, head.index);
    for (Index i = 0; i < head.weights.rows; ++i) {
      pattern.list(head.positions, i, edges);
      for (Index e = 0; e < edges.count; ++e) {
        const Index j = edges.keys[e];
        write(head.weights, i, j, joined_terms(read(head.weights, i, j), term_of_edge(head, edge_bias, i, edges, e)));
      }
    }
  }
  return problem.scoring;
}

}  // namespace heed::detail
