#include "attention/sparse/plain_rows.hpp"

#include "base/parallel_for.hpp"
#include "base/tensors.hpp"

namespace heed::detail {

Tensor with_plain_rows(const Tensor& tensor, const Problem& problem, Scratch& scratch) {
  if (!given(tensor) || has_plain_rows(tensor, problem.arithmetic)) return tensor;
  const Index *const shape = tensor.shape, row = shape[1] * shape[3];
  return {Form::view,
          problem.arithmetic,
          scratch.take<std::byte>(element_count(tensor) * bytes_of(problem.arithmetic)),
          {shape[0], shape[1], shape[2], shape[3]},
          {shape[2] * row, shape[3], row, 1}};
}

void copy_tokens(const Tensor& from, const Tensor& to, Side side, const EdgePlan& plan) {
  constexpr Index kRunTokens = 256;
  if (from.data == to.data) return;
  const Problem& problem = plan.problem();
  const auto copy = kernels_for(problem.arithmetic).copy;
  const Index chunks = problem.sequences < plan.most_workers() ? plan.most_workers() : 1;
  parallel_for(problem.options->executor, plan.most_workers(), problem.sequences * chunks, [&](Index task, Index) {
    const Sequence sequence = sequence_of(problem, task / chunks);
    const Range all = side == Side::queries ? sequence.queries : sequence.keys;
    const Range chunk = all.piece(task % chunks, round_up(divide_up(all.size(), chunks), kRunTokens));
    for (Index first = chunk.begin; first < chunk.end; first += kRunTokens) {
      const Range run{first, smaller(first + kRunTokens, chunk.end)};
      for (Index h = 0; h < from.shape[1]; ++h) {
        copy(matrix_of(from, sequence.batch, h).row_block(run), matrix_of(to, sequence.batch, h).row_block(run));
      }
    }
  });
}

void EdgeInputs::take_memory(const EdgePlan& plan, Scratch& scratch) {
  const Problem& problem = plan.problem();
  keys_ = plan.copies_keys() ? with_plain_rows(problem.keys, problem, scratch) : problem.keys;
  values_ = plan.copies_keys() ? with_plain_rows(problem.values, problem, scratch) : problem.values;
  starts_ = scratch.take<Index>(problem.sparsity->skips_gaps ? problem.queries.shape[2] + 1 : 0);
}

void EdgeInputs::prepare(const EdgePlan& plan, Problem& problem) const {
  copy_tokens(problem.keys, keys_, Side::keys, plan);
  copy_tokens(problem.values, values_, Side::keys, plan);
  problem.keys = keys_;
  problem.values = values_;
  if (problem.sparsity->skips_gaps) count_edges(*problem.sparsity, starts_);
}

}  // namespace heed::detail
