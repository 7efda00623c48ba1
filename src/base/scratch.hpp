#pragma once

#include <cstddef>

#include "base/index.hpp"

namespace heed::detail {

// Hands out pieces of scratch memory, each on a cache line of its own. Without memory it only counts, so that one
// piece of code both sizes and lays out its buffers.
class Scratch {
 public:
  HEED_INLINE explicit Scratch(void* memory = nullptr) : memory_(static_cast<std::byte*>(memory)) {}

  template <class T>
  HEED_INLINE T* take(Index count) {
    T* piece = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += (count * Index{sizeof(T)} + kCacheLine - 1) & -kCacheLine;
    return piece;
  }

  HEED_INLINE Index used() const { return used_; }

 private:
  std::byte* memory_;
  Index used_ = 0;
};

}  // namespace heed::detail
