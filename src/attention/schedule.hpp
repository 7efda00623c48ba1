// A schedule numbers the tasks of a plan, and runs them on an executor with scratch memory for each worker.
#pragma once

#include <atomic>
#include <cstddef>

#include "attention/call_memory.hpp"
#include "base/parallel_for.hpp"
#include "base/scratch.hpp"
#include "base/stack_memory.hpp"
#include "kernels/attention/task.hpp"

namespace heed::detail {

// A call that promises not to allocate may keep this much on the stack: for each worker, and for all of them.
inline constexpr Index kStackScratchBytes = Index{48} * 1024;
inline constexpr Index kStackSharedBytes = Index{24} * 1024;

// Calls use(memory) with `bytes` of it. On the stack it has only `shared_bytes`, and each worker finds its own.
template <class Action>
void with_call_memory(Workspace* workspace, bool on_stack, Index shared_bytes, Index bytes, const Action& use) {
  if (!on_stack) return use(CallMemory(workspace, bytes).data());
  shared_bytes > 0 ? with_stack_memory<kStackSharedBytes>(use) : use(nullptr);
}

// Returns how many workers repay being woken, for so many multiply-adds.
inline Index workers_worth(const Executor& executor, double work) {
  return work < 0x1p19 ? 1 : workers_for(executor, static_cast<Index>(work < 0x1p40 ? work * 0x1p-18 : 0x1p22));
}

// This is a worker's scratch memory, as one task divides it.
struct TaskMemory {
  HEED_INLINE TaskMemory(const TaskShape& shape, bool is_backward, Scratch&& scratch)
      : heads(scratch.take<Head>(shape.heads)),
        gradients(scratch.take<HeadGradients>(is_backward ? shape.heads : 0)),
        doubts{scratch.take<Doubts::Query>(shape.rows * (shape.is_stacked ? 1 : shape.heads)), 0},
        kernel(scratch.take<std::byte>(0)),
        bytes(scratch.used()) {}

  Head* heads;
  HeadGradients* gradients;
  Doubts doubts;
  std::byte* kernel;  // the rest: for the kernel, and then for the exact fallback
  Index bytes;        // before the rest
};

// A plan has entries: one for each sequence, or bundle of them. An entry has `tasks`, which each need `scratch_bytes`,
// and together need `shared_bytes`. Entries are made as they are met, so that a plan needs no list.
template <class Plan>
struct Cursor {
  explicit Cursor(const Plan& of) : plan(&of), entry(of.entry(0)) {}

  void advance() {
    first_task += entry.tasks;
    shared_offset += entry.shared_bytes;
    if (++number < plan->entries() && !plan->is_uniform() && !plan->repeats(number)) entry = plan->entry(number);
  }
  void seek(Index task) {
    while (task >= first_task + entry.tasks) advance();
  }

  const Plan* plan;
  typename Plan::Entry entry;
  Index number = 0, first_task = 0, shared_offset = 0;
};

// A schedule holds the totals of a plan that has at least one entry, and the loops over it.
template <class Plan>
class Schedule {
 public:
  Schedule(const Plan& plan, const Executor& executor, Index most_workers) : executor_(executor), start_(plan) {
    const auto count = [&](const typename Plan::Entry& entry, Index times) {
      tasks_ += entry.tasks * times;
      shared_bytes_ += entry.shared_bytes * times;
      scratch_bytes_ = larger(scratch_bytes_, entry.scratch_bytes);
      has_split_entries_ |= entry.is_split();
    };
    count(start_.entry, plan.is_uniform() ? plan.entries() : 1);
    if (!plan.is_uniform()) {
      Cursor<Plan> cursor = start_;
      for (cursor.advance(); cursor.number < plan.entries(); cursor.advance()) count(cursor.entry, 1);
    }
    workers_ = larger(1, smaller(most_workers, tasks_));
  }

  // The functions below take this much memory: first what tasks share, then each worker's scratch.
  Index bytes() const { return shared_bytes_ + workers_ * scratch_bytes_; }
  Index shared_bytes() const { return shared_bytes_; }

  // Calls use(scratch). With `on_stack`, the memory holds only the shared bytes.
  template <class Action>
  void with_scratch(std::byte* memory, bool on_stack, Index worker, const Action& use) const {
    on_stack ? with_stack_memory<kStackScratchBytes>(use) : use(memory + shared_bytes_ + worker * scratch_bytes_);
  }

  // Calls visit(cursor, task, scratch) for each task of each entry. The caller has set the default floating-point
  // modes.
  template <class Visit>
  void run(std::byte* memory, bool on_stack, const Visit& visit) const {
    if (workers_ == 1) {
      return with_scratch(memory, on_stack, 0, [&](std::byte* scratch) {
        for (Index task = 0; task < start_.entry.tasks; ++task) visit(start_, task, scratch);
        if (start_.plan->entries() == 1) return;
        Cursor<Plan> cursor = start_;
        for (cursor.advance(); cursor.number < cursor.plan->entries(); cursor.advance()) {
          for (Index task = 0; task < cursor.entry.tasks; ++task) visit(cursor, task, scratch);
        }
      });
    }
    std::atomic<Index> next{0};
    parallel_for(executor_, workers_, workers_, [&](Index worker, Index /*unused*/) {
      with_scratch(memory, on_stack, worker, [&](std::byte* scratch) {
        Cursor<Plan> cursor = start_;
        for (Index task = next++; task < tasks_; task = next++) {
          cursor.seek(task);
          visit(cursor, task - cursor.first_task, scratch);
        }
      });
    });
  }

  // Calls visit(cursor) for each entry whose work was split, and needs a further step.
  template <class Visit>
  void for_each_split(const Visit& visit) const {
    if (!has_split_entries_) return;
    for (Cursor<Plan> cursor = start_; cursor.number < cursor.plan->entries(); cursor.advance()) {
      if (cursor.entry.is_split()) visit(cursor);
    }
  }

  const Executor& executor() const { return executor_; }
  Index workers() const { return workers_; }

 private:
  const Executor& executor_;
  Cursor<Plan> start_;
  Index tasks_ = 0, scratch_bytes_ = 0, shared_bytes_ = 0, workers_;
  bool has_split_entries_ = false;
};

}  // namespace heed::detail
