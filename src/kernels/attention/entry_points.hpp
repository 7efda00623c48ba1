// What each attention kernel gives to the table. Each is instantiated for float and double.
#pragma once

#include "base/scratch.hpp"
#include "kernels/attention/task.hpp"

namespace heed::detail::HEED_ISA {

template <class T>
Kernel formula_kernel();
template <class T>
Kernel few_keys_kernel();
template <class T>
Kernel tiles_kernel();
template <class T>
Kernel decode_kernel();
template <class T>
Kernel backward_kernel();
template <class T>
bool is_moderate(const Matrix& tokens, double factor);

// Worker(shape, scratch) takes its buffers and touches none of them; Worker::run(task, doubts) does the task.
template <class Worker>
Kernel kernel_of() {
  return {[](const TaskShape& shape) {
            Scratch counter;
            const Worker worker(shape, counter);
            return counter.used();
          },
          [](const TaskShape& shape, const Task& task, void* memory, Doubts& doubts) {
            Scratch scratch(memory);
            Worker(shape, scratch).run(task, doubts);
          }};
}

}  // namespace heed::detail::HEED_ISA
