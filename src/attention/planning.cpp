#include "attention/planning.hpp"

#include "base/errors.hpp"

namespace heed::detail {

void check_supports(OptionSet supported, OptionSet needs) {
  if ((needs & ~supported) != 0)
    fail("no kernel supports the options with the bits ", needs & ~supported, " of heed::detail::Use");
}

bool promises_not_to_allocate(const Problem& problem) {
  const Index width = larger(problem.key_width, problem.value_width);
  if (given(problem.outputs.weights)) return false;
  return (problem.most_queries <= 16 && problem.most_keys <= 64 && width <= 64) ||
         (problem.cache != nullptr && problem.most_queries <= 1 && width <= 512);
}

TaskShape task_shape(const Problem& problem, Index keys, bool is_strict) {
  TaskShape shape{};
  shape.keys = keys;
  shape.key_width = problem.key_width;
  shape.value_width = problem.value_width;
  shape.has_mask = problem.scoring.uses(Use::kMask);
  shape.has_terms = problem.scoring.uses(Use::kBias | Use::kScoreFunction);
  shape.is_narrow = problem.key_type != problem.arithmetic;
  shape.is_strict = is_strict;
  return shape;
}

}  // namespace heed::detail
