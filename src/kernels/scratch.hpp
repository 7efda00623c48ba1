#pragma once

#include "kernels.hpp"
#include "kernels/simd.hpp"

namespace heed::detail::HEED_ISA {

// Hands out aligned pieces of a task's scratch memory. Without memory it only counts, so that one constructor both
// sizes and lays out a kernel's buffers.
class Scratch {
 public:
  explicit Scratch(void* memory) : memory_(static_cast<std::byte*>(memory)) {}

  template <class T>
  T* take(Index count) {
    T* piece = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += round_up(count * Index{sizeof(T)}, 64);
    return piece;
  }

  Index used() const { return used_; }

 private:
  std::byte* memory_;
  Index used_ = 0;
};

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
