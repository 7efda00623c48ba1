#pragma once

#include "base/aligned_memory.hpp"

namespace heed::detail {

// Memory that a caller keeps between calls, so that only the first ones allocate. It serves one call at a time.
class ScratchMemory {
 public:
  // At least `bytes` bytes, on a cache line. What they held is lost.
  std::byte* reserve(Index bytes) {
    if (bytes > size_ || memory_ == nullptr) {
      memory_.reset();
      memory_ = allocate_aligned(bytes);
      size_ = bytes;
    }
    return memory_.get();
  }

 private:
  AlignedMemory memory_;
  Index size_ = 0;
};

}  // namespace heed::detail
