#include "base/parallel_for.hpp"

#include <atomic>
#include <exception>

namespace heed::detail {

// Each worker draws the next index when it is free.
void run_on_workers(const Executor& executor, Index workers, Index count, ErasedTask call, const void* task) {
  alignas(kCacheLine) std::atomic<Index> next{0};
  alignas(kCacheLine) std::atomic<bool> failed{false};
  std::exception_ptr error;
  const auto work = [&](Index worker) {
    const DefaultFloatModes modes;
    try {
      for (Index index = next++; index < count; index = next++) call(task, index, worker);
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  executor.run(workers, std::cref(work));
  if (error) std::rethrow_exception(error);
}

}  // namespace heed::detail
