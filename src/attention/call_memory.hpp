#pragma once

#include <cstddef>
#include <memory>

#include "heed/workspace.hpp"

namespace heed::detail {

// A call's working memory is borrowed from the user's workspace if there is one, and is otherwise allocated.
class CallMemory {
 public:
  // A call may hold one of each at a time.
  enum Lifetime { kOnePass, kAcrossPasses };

  CallMemory(Workspace* workspace, Index bytes, Lifetime lifetime = kOnePass);
  CallMemory(const CallMemory&) = delete;
  CallMemory& operator=(const CallMemory&) = delete;
  ~CallMemory();

  std::byte* data() const { return data_; }  // on a cache line

 private:
  Workspace::Block* block_;
  std::unique_ptr<std::byte[]> own_;
  std::byte* data_;
};

}  // namespace heed::detail
