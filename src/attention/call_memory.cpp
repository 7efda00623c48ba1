#include "attention/call_memory.hpp"

#include "base/errors.hpp"
#include "base/index.hpp"

namespace heed::detail {

// Aligned by hand, because an aligned allocation costs as much as a small call.
CallMemory::CallMemory(Workspace* workspace, Index bytes) : workspace_(workspace) {
  auto room = static_cast<std::size_t>(bytes + kCacheLine);
  if (workspace == nullptr) {
    own_.reset(new std::byte[room]);
  } else if (workspace->is_in_use_.exchange(true, std::memory_order_acquire)) {
    refuse("the workspace is in use: it serves one call at a time");
  } else if (workspace->size_ < bytes + kCacheLine) {
    try {
      *workspace = {};
      workspace->memory_.reset(new std::byte[room]);
    } catch (...) {
      workspace->is_in_use_ = false;
      throw;
    }
    workspace->size_ = bytes + kCacheLine;
  }
  void* start = workspace != nullptr ? workspace->memory_.get() : own_.get();
  data_ = static_cast<std::byte*>(std::align(kCacheLine, 0, start, room));
}

CallMemory::~CallMemory() {
  if (workspace_ != nullptr) workspace_->is_in_use_.store(false, std::memory_order_release);
}

}  // namespace heed::detail
