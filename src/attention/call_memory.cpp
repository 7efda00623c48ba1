#include "attention/call_memory.hpp"

#include "base/errors.hpp"
#include "base/index.hpp"

namespace heed::detail {

// The memory is aligned by hand, because an aligned allocation costs as much as a small call.
CallMemory::CallMemory(Workspace* workspace, Index bytes, Lifetime lifetime)
    : block_(workspace != nullptr ? &workspace->blocks_[lifetime] : nullptr) {
  auto room = static_cast<std::size_t>(bytes + kCacheLine);
  if (block_ == nullptr) {
    own_.reset(new std::byte[room]);
  } else if (block_->is_in_use.exchange(true, std::memory_order_acquire)) {
    refuse("the workspace is in use: it serves one call at a time");
  } else if (block_->size < bytes + kCacheLine) {
    try {
      block_->size = 0;
      block_->memory.reset();
      block_->memory.reset(new std::byte[room]);
    } catch (...) {
      block_->is_in_use = false;
      throw;
    }
    block_->size = bytes + kCacheLine;
  }
  void* start = block_ != nullptr ? block_->memory.get() : own_.get();
  data_ = static_cast<std::byte*>(std::align(kCacheLine, 0, start, room));
}

CallMemory::~CallMemory() {
  if (block_ != nullptr) block_->is_in_use.store(false, std::memory_order_release);
}

}  // namespace heed::detail
