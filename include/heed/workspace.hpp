#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "heed/view.hpp"

namespace heed {
namespace detail {
class CallMemory;
}

// Working memory for Options::workspace. It grows when a call needs more, so a repeated call allocates nothing.
// It serves one call at a time, with all of that call's threads.
class Workspace {
 public:
  Workspace() = default;
  Workspace(Workspace&& other) noexcept { *this = std::move(other); }
  Workspace& operator=(Workspace&& other) noexcept {
    memory_ = std::move(other.memory_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~Workspace() = default;

 private:
  friend class detail::CallMemory;
  std::unique_ptr<std::byte[]> memory_;
  Index size_ = 0;
  std::atomic<bool> is_in_use_{false};
};

}  // namespace heed
