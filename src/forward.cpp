// Chooses a kernel for the forward pass, and cuts the problem into tasks for it.
#include "forward.hpp"

#include <cmath>
#include <limits>

#include "careful.hpp"
#include "kernels.hpp"
#include "merge.hpp"
#include "tasks.hpp"
#include "tensors.hpp"

namespace heed::detail {
namespace {

constexpr Index kTasksPerThread = 6;
constexpr Index kPanelBlocks = 16;               // the most blocks of queries that share one packed tile of keys
constexpr Index kEnoughTasks = 16;               // in decoding, long keys are cut into shares until there are this many
constexpr Index kShareKeys = 2048;               // the fewest keys that are worth a task and a merge
constexpr Index kShareBytes = Index{32} * 1024;  // the results of the shares lie on the stack

Task whole_head(const Problem& problem, Index index) {
  const Index head = index % problem.heads;
  return {index / problem.heads, {head, head + 1}, {0, problem.most_queries}, {0, problem.most_keys}};
}

void run_careful(const Problem& problem) {
  run_tasks(problem, problem.sequences * problem.heads, 0, [&](Index index, void* /*scratch*/) {
    const Head head = head_of(problem, index / problem.heads, index % problem.heads);
    for (Index i = 0; i < head.queries.rows; ++i) careful_forward(head, i);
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

// The state over each share of the keys, in the kernels' own type.
class Shares {
 public:
  Shares(const Problem& problem, Index wanted) : problem_(problem) {
    type_ = problem.queries.type == Type::float64 ? Type::float64 : Type::float32;
    rows_ = element_count(problem.outputs.output) / problem.value_width;
    bytes_each_ = round_up(rows_ * (2 * bytes_of(Type::float64) + problem.value_width * bytes_of(type_)), kCacheLine);
    count_ = larger(1, smaller(wanted, kShareBytes / bytes_each_));
  }

  Index count() const { return count_; }

  Problem problem_for(Index share) {
    const Index* shape = problem_.outputs.output.shape;
    double* start = memory_ + share * bytes_each_ / bytes_of(Type::float64);
    Problem part = problem_;
    part.outputs = {dense_tensor(type_, start + 2 * rows_, {shape[0], shape[1], shape[2], shape[3]}),
                    dense_tensor(Type::float64, start, {shape[0], shape[1], shape[2], 1}),
                    dense_tensor(Type::float64, start + rows_, {shape[0], shape[1], shape[2], 1})};
    return part;
  }

  void clear() { std::fill_n(memory_, count_ * bytes_each_ / bytes_of(Type::float64), 0.0); }

  void merge_and_write(const Kernels& kernels) {
    const Problem total = problem_for(0);
    for (Index share = 1; share < count_; ++share) merge_shaped(total.outputs, problem_for(share).outputs);
    for (Index index = 0; index < problem_.sequences * problem_.heads; ++index) {
      const Head from = head_of(total, index / problem_.heads, index % problem_.heads);
      const Head to = head_of(problem_, from.sequence, from.index);
      kernels.copy(from.output, to.output);
      for (Index i = 0; i < to.output.rows; ++i) {
        if (to.maximum.given()) {
          write(to.maximum, i, 0, read(from.maximum, i, 0));
          write(to.sum, i, 0, read(from.sum, i, 0));
        }
        // A maximum that overflowed was cut off, and cannot have been merged rightly.
        if (std::abs(read(from.maximum, i, 0)) == std::numeric_limits<double>::max()) careful_forward(to, i);
      }
    }
  }

 private:
  const Problem& problem_;
  Type type_;
  Index rows_, bytes_each_, count_;
  alignas(kCacheLine) double memory_[kShareBytes / sizeof(double)];
};

// A task is all queries of the heads that share a key head, or as many of those heads as keep the scratch memory on the
// stack. Where that makes few tasks, the keys are cut into shares too.
void run_decode(const Problem& problem, const Kernels& kernels) {
  const Index group = problem.heads / problem.kv_heads;
  Task largest = whole_head(problem, 0);
  largest.heads = {0, group};
  while (largest.heads.end > 1 && kernels.decode.scratch_bytes(problem, largest) > kStackScratchBytes) {
    largest.heads.end = divide_up(largest.heads.end, 2);
  }
  const Index parts = divide_up(group, largest.heads.size());
  const Index count = problem.sequences * problem.kv_heads * parts;

  const Range seen = problem.sequences == 1 ? head_of(problem, 0, 0).seen_by_any(largest.queries) : largest.keys;
  Shares shares(problem, smaller(kEnoughTasks / count, seen.size() / kShareKeys));
  const Index share_keys = round_up(divide_up(seen.size(), shares.count()), kTileKeys);
  if (shares.count() > 1) shares.clear();

  run_tasks(
      problem, count * shares.count(), kernels.decode.scratch_bytes(problem, largest), [&](Index index, void* scratch) {
        const Index share = index % shares.count();
        const Index kv_head = index / shares.count() / parts;
        const Index first_head = kv_head % problem.kv_heads * group;
        Task task = largest;
        task.sequence = kv_head / problem.kv_heads;
        task.heads = Range{first_head, first_head + group}.piece(index / shares.count() % parts, largest.heads.size());
        if (shares.count() == 1) return kernels.decode.run(problem, task, scratch);
        task.keys = seen.piece(share, share_keys);
        if (share == 0) task.keys.begin = 0;  // the share that begins at 0 has the sink
        kernels.decode.run(shares.problem_for(share), task, scratch);
      });
  if (shares.count() > 1) shares.merge_and_write(kernels);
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
  // The formula allocates, which a cache's step must not. A state must come from the arithmetic of the backward pass.
  if (small && !problem.cache.is_cache && !given(problem.outputs.maximum)) return Path::formula;
  return 2 * problem.most_queries <= kernels_for(problem.queries.type).lanes ? Path::decode : Path::tiles;
}

void set_outputs(Problem& problem, const Outputs& outputs) {
  problem.outputs = shaped_outputs(problem, outputs);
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
  if (problem.needs_care) return run_careful(problem);
  if (path == Path::formula) return run_formula(problem, kernels.formula);
  if (path == Path::decode && !given(problem.outputs.weights)) return run_decode(problem, kernels);
  run_tiles(problem, kernels);
}

void attend(const Inputs& inputs, const Options& options, const Outputs& outputs, Path path) {
  Problem problem = make_problem(inputs, options);
  set_outputs(problem, outputs);
  run_forward(problem, path);
}

void attend(const Inputs& inputs, const Options& options, const Outputs& outputs) {
  Problem problem = make_problem(inputs, options);
  set_outputs(problem, outputs);
  run_forward(problem, path_for(problem));
}

}  // namespace heed::detail
