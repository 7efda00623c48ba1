// Runs a problem's tasks on its executor.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <memory>
#include <new>

#include "attention/problem.hpp"
#include "base/float_modes.hpp"

namespace heed::detail {

inline constexpr Index kStackScratchBytes = Index{48} * 1024;  // a task that needs no more allocates nothing

// Calls run(index, scratch) for every index below `count`. Each worker has scratch memory of its own, and draws the
// next index when it is free. The first exception is rethrown on the calling thread, so no executor has to carry it.
template <class Run>
void run_tasks(const Problem& problem, Index count, Index scratch_bytes, Run run) {
  const Executor& executor = problem.options->executor;
  const Index workers = count > 1 ? smaller(count, larger(1, executor.concurrency())) : count;
  const Index heap_bytes = scratch_bytes > kStackScratchBytes ? round_up(scratch_bytes, kCacheLine) + kCacheLine : 0;
  const std::unique_ptr<std::byte[]> heap(heap_bytes > 0 ? new std::byte[static_cast<std::size_t>(workers * heap_bytes)]
                                                         : nullptr);
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;

  const auto work = [&](Index worker) {
    const DefaultFloatModes modes;
    alignas(kCacheLine) std::byte stack[kStackScratchBytes];
    void* scratch = heap ? heap.get() + worker * heap_bytes : stack;
    auto room = static_cast<std::size_t>(heap_bytes);
    if (heap) std::align(kCacheLine, 0, scratch, room);
    try {
      for (Index index = next++; index < count; index = next++) run(index, scratch);
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  if (workers == 1) work(0);
  if (workers > 1) executor.run(workers, std::cref(work));
  if (error) std::rethrow_exception(error);
}

}  // namespace heed::detail
