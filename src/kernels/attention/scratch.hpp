#pragma once

#include "base/scratch.hpp"
#include "kernels/simd/vector.hpp"
#include "kernels/table.hpp"

namespace heed::detail::HEED_ISA {

// Worker(problem, task, scratch) takes its buffers and touches none of them; Worker::run() does the task.
template <class Worker>
Kernel kernel_of() {
  return {[](const Problem& problem, const Task& largest) {
            Scratch counter(nullptr);
            const Worker worker(problem, largest, counter);
            return counter.used();
          },
          [](const Problem& problem, const Task& task, void* memory) {
            Scratch scratch(memory);
            Worker(problem, task, scratch).run();
          }};
}

}  // namespace heed::detail::HEED_ISA
