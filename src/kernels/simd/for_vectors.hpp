#pragma once

#include "kernels/simd/vector.hpp"

namespace heed::detail::HEED_ISA {

// Calls f(first, count) for each vector's worth of [0, size). Only the last count is not a constant.
template <class T, class Function>
HEED_INLINE void for_vectors(Index size, Function f) {
  Index first = 0;
  for (; first + kLanes<T> <= size; first += kLanes<T>) f(first, kLanes<T>);
  if (first < size) f(first, size - first);
}

}  // namespace heed::detail::HEED_ISA
