// Chooses a kernel for the forward pass, and cuts the problem into tasks for it.
#include "attention/forward.hpp"

#include <cmath>

#include "attention/decode.hpp"
#include "attention/exact.hpp"
#include "attention/tasks.hpp"
#include "base/tensors.hpp"
#include "kernels/table.hpp"

namespace heed::detail {
namespace {

constexpr Index kTasksPerThread = 6;
constexpr Index kPanelBlocks = 16;  // the most blocks of queries that share one packed tile of keys

Task whole_head(const Problem& problem, Index index) {
  const Index head = index % problem.heads;
  return {index / problem.heads, {head, head + 1}, {0, problem.most_queries}, {0, problem.most_keys}};
}

void run_exact(const Problem& problem) {
  run_tasks(problem, problem.sequences * problem.heads, 0, [&](Index index, void* /*scratch*/) {
    const Head head = head_of(problem, index / problem.heads, index % problem.heads);
    for (Index i = 0; i < head.queries.rows; ++i) exact_forward(head, i);
  });
}

void run_formula(const Problem& problem, const Kernel& kernel) {
  run_tasks(problem, problem.sequences * problem.heads, kernel.scratch_bytes(problem, whole_head(problem, 0)),
            [&](Index index, void* scratch) { kernel.run(problem, whole_head(problem, index), scratch); });
}

// A task is a panel of queries in a few heads. Large panels pack the keys less often, and several heads let the kernel
// fetch ahead. Neither changes a bit of the result, so here alone the cut may follow the number of threads.
void run_tiles(const Problem& problem, const Kernels& kernels) {
  const Index blocks = divide_up(problem.most_queries, kernels.block_queries);
  const Index threads = problem.options->executor.concurrency();
  const Index wanted = threads > 1 ? divide_up(kTasksPerThread * threads, problem.sequences) : 1;  // for each sequence
  const Index panels_wanted =
      larger(divide_up(blocks, kPanelBlocks), smaller(divide_up(wanted, problem.heads), blocks / 2));
  const Index panel_queries = divide_up(blocks, panels_wanted) * kernels.block_queries;
  const Index panels = divide_up(problem.most_queries, panel_queries);
  const Index heads_each = panels > 1 ? 1 : larger(1, problem.heads / wanted);
  const Index groups = divide_up(problem.heads, heads_each);
  const auto task = [&](Index index) {
    return Task{
        index / panels / groups,
        Range{0, problem.heads}.piece(index / panels % groups, heads_each),
        Range{0, problem.most_queries}.piece(panels - 1 - index % panels, panel_queries),  // causal: longest first
        {0, problem.most_keys}};
  };
  run_tasks(problem, problem.sequences * groups * panels, kernels.tiles.scratch_bytes(problem, task(panels - 1)),
            [&](Index index, void* scratch) { kernels.tiles.run(problem, task(index), scratch); });
}

// Kernels write the valid queries' rows, and the weights of the tiles that they visit.
void clear_the_rest(const Problem& problem) {
  const Outputs& outputs = problem.outputs;
  fill_zero(outputs.weights);
  if (problem.options->query_lengths.empty()) return;
  for (Index index = 0; index < problem.sequences * problem.heads; ++index) {
    const Sequence sequence = sequence_of(problem, index / problem.heads);
    const auto padding = [&](const Tensor& tensor) {
      return matrix_of(tensor, sequence.batch, index % problem.heads)
          .row_block({sequence.queries.end, sequence.rows.end});
    };
    fill_zero(padding(outputs.output));
    fill_zero(padding(outputs.sum));
    const Matrix maximum = padding(outputs.maximum);
    for (Index i = 0; maximum.given() && i < maximum.rows; ++i) write(maximum, i, 0, -HUGE_VALL);
  }
}

}  // namespace

Path path_for(const Problem& problem) {
  const bool small =
      problem.most_queries <= 50 && problem.most_keys <= 50 && problem.key_width <= 32 && problem.value_width <= 32;
  // The formula allocates, which a cache's step must not. A state is best made as the backward pass reads it.
  if (small && !problem.cache.is_cache && !given(problem.outputs.maximum)) return Path::formula;
  // Tiles cost the same for one query as for a register full. Decoding pays for each query, and more so with few keys.
  const Index lanes = kernels_for(problem.queries.type).lanes;
  return problem.most_queries <= (problem.most_keys < 32 ? larger(1, lanes / 3) : lanes * 3 / 4) ? Path::decode
                                                                                                 : Path::tiles;
}

void set_outputs(Problem& problem, const Outputs& outputs) {
  problem.outputs = shaped_outputs(problem, outputs, "output");
  const Outputs& out = problem.outputs;
  check_disjoint({{"output", out.output},
                  {"the state's maximum", out.maximum},
                  {"the state's sum", out.sum},
                  {"weights", out.weights}},
                 {{"queries", problem.queries},
                  {"keys", problem.keys},
                  {"values", problem.values},
                  {"mask", problem.mask},
                  {"bias", problem.bias}});
}

void run_forward(const Problem& problem, Path path) {
  const Kernels& kernels = kernels_for(problem.queries.type);
  const DefaultFloatModes modes;
  clear_the_rest(problem);
  if (problem.most_queries == 0) return;
  if (problem.is_extreme) return run_exact(problem);
  if (path == Path::formula) return run_formula(problem, kernels.formula);
  if (path == Path::decode && !given(problem.outputs.weights)) return run_decode(problem, kernels);
  run_tiles(problem, kernels);
}

void attend(const Inputs& inputs, const Options& options, const Outputs& outputs) {
  Problem problem = make_problem(inputs, options);
  set_outputs(problem, outputs);
  run_forward(problem, path_for(problem));
}

}  // namespace heed::detail
