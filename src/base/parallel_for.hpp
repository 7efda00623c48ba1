// The one loop that hands work to an executor.
#pragma once

#include "base/float_modes.hpp"
#include "base/index.hpp"
#include "heed/executor.hpp"

namespace heed::detail {

// How many workers are worth starting for `count` tasks.
inline Index workers_for(const Executor& executor, Index count) {
  return count > 1 ? smaller(count, larger(1, executor.concurrency())) : 1;
}

using ErasedTask = void (*)(const void* task, Index index, Index worker);
void run_on_workers(const Executor& executor, Index workers, Index count, ErasedTask call, const void* task);

// Calls task(index, worker) for every index below `count`, in the default floating-point modes, and allocates nothing.
// A worker, numbered below `workers`, runs one task at a time and gets rising indices. The first exception ends the
// loop and is rethrown on the calling thread, so no executor has to carry it.
template <class Task>
void parallel_for(const Executor& executor, Index workers, Index count, const Task& task) {
  if (workers > 1 && count > 1) {
    const ErasedTask call = [](const void* erased, Index index, Index worker) {
      (*static_cast<const Task*>(erased))(index, worker);
    };
    return run_on_workers(executor, smaller(workers, count), count, call, &task);
  }
  const DefaultFloatModes modes;
  for (Index index = 0; index < count; ++index) task(index, Index{0});
}

// The same for task(index), where workers need no memory of their own.
template <class Task>
void parallel_for(const Executor& executor, Index count, const Task& task) {
  parallel_for(executor, workers_for(executor, count), count, [&](Index index, Index /*worker*/) { task(index); });
}

}  // namespace heed::detail
