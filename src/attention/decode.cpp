// Cuts a problem with few queries into tasks for the decoding kernel.
#include "attention/decode.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "attention/exact.hpp"
#include "attention/merge.hpp"
#include "attention/tasks.hpp"
#include "base/tensors.hpp"

namespace heed::detail {
namespace {

constexpr Index kEnoughTasks = 16;               // long keys are cut into shares until there are this many
constexpr Index kShareKeys = 2048;               // the fewest keys that are worth a task and a merge
constexpr Index kShareBytes = Index{32} * 1024;  // the results of the shares lie on the stack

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
        if (std::abs(read(from.maximum, i, 0)) == std::numeric_limits<double>::max()) exact_forward(to, i);
      }
    }
  }

 private:
  const Problem& problem_;
  Type type_;
  Index rows_, bytes_each_, count_;
  alignas(kCacheLine) double memory_[kShareBytes / sizeof(double)];
};

}  // namespace

// A task is all queries of the heads that share a key head, or as many of those heads as keep the scratch memory on the
// stack. Where that makes few tasks, the keys are cut into shares too.
void run_decode(const Problem& problem, const Kernels& kernels) {
  const Index group = problem.heads / problem.kv_heads;
  Task largest{0, {0, group}, {0, problem.most_queries}, {0, problem.most_keys}};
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

}  // namespace heed::detail
