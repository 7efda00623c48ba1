#include "support/allocations.hpp"

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace {

// Lies before each piece. No call gives aligned memory, or its size, on every system.
struct Header {
  void* block;
  std::size_t size;
};

void* allocate(std::size_t size, std::size_t alignment) {
  using namespace heed::test;
  ++allocations;
  bytes_allocated += size;
  std::size_t room = size + alignment;
  const bool fails = (failures_last && allocations_until_failure == 0) || allocations_until_failure-- == 0;
  void* const block = fails || size > PTRDIFF_MAX ? nullptr : std::malloc(sizeof(Header) + room);
  if (block == nullptr) throw std::bad_alloc();
  void* memory = static_cast<Header*>(block) + 1;
  std::align(alignment, size, memory, room);
  static_cast<Header*>(memory)[-1] = {block, size};
  bytes_in_use += size;
  return memory;
}

void release(void* memory) {
  if (memory == nullptr) return;
  const Header header = static_cast<Header*>(memory)[-1];
  heed::test::bytes_in_use -= header.size;
  std::free(header.block);
}

}  // namespace

void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new[](std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept try {  // for std::stable_sort
  return operator new(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete[](void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t) noexcept { release(memory); }
void operator delete[](void* memory, std::size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }
