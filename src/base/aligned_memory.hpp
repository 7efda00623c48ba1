#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "base/index.hpp"

namespace heed::detail {

struct AlignedDelete {
  void operator()(std::byte* bytes) const { ::operator delete (bytes, std::align_val_t{kCacheLine}); }
};

// Uninitialised bytes that begin on a cache line.
using AlignedMemory = std::unique_ptr<std::byte, AlignedDelete>;

inline AlignedMemory allocate_aligned(Index bytes) {
  if (bytes == 0) return nullptr;
  return AlignedMemory(
      static_cast<std::byte*>(::operator new (static_cast<std::size_t>(bytes), std::align_val_t{kCacheLine})));
}

}  // namespace heed::detail
