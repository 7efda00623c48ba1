// A seeded random walk over many caches, beside plain matrices of what each should hold.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heed::test {

struct WalkSettings {
  std::uint64_t seed;  // chooses the type, the window and the global keys too
  int threads = 1;     // each walks on its own copies of the same caches
  // Where operator new is replaced:
  std::size_t (*allocations)() = nullptr;
  void (*fail_after)(long allocations) = nullptr;  // negative: never
};

void walk(const WalkSettings& settings);

}  // namespace heed::test
