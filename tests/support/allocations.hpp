// What operator new has done, in a program that is built with allocations.cpp.
#pragma once

#include <atomic>
#include <cstddef>

namespace heed::test {

inline std::atomic<std::size_t> allocations{0}, bytes_allocated{0}, bytes_in_use{0};
inline std::atomic<long> allocations_until_failure{-1};

}  // namespace heed::test
