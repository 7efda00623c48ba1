// This file makes a kernel of a class. Worker(shape, scratch) takes its buffers and touches none of them, and
// Worker::run(task, doubts) does the task.
#pragma once

#include "base/scratch.hpp"
#include "kernels/table.hpp"

namespace heed::detail::HEED_ISA {

template <class Worker, class Shape>
Index scratch_bytes_of(const Shape& shape) {
  Scratch counter;
  const Worker worker(shape, counter);
  return counter.used();
}

template <class Worker, class Shape, class AnyTask>
void run_worker(const Shape& shape, const AnyTask& task, void* memory, Doubts& doubts) {
  Scratch scratch(memory);
  Worker(shape, scratch).run(task, doubts);
}

template <class Worker>
Kernel kernel_of(OptionSet supports) {
  return {supports, scratch_bytes_of<Worker, TaskShape>, run_worker<Worker, TaskShape, Task>};
}

}  // namespace heed::detail::HEED_ISA
