// Whether a weight is kept is a hash of the seed and its position, so every pass and thread agrees without a stored
// mask. Bits is std::uint32_t or a vector of them.
#pragma once

#include "base/matrix.hpp"

namespace heed::detail {

// This scrambles a query's or a key's number, once for each row and column of a tile.
template <class Bits>
HEED_INLINE Bits scramble(Bits x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bU;
  x = (x ^ (x >> 13)) * 0xc2b2ae35U;
  return x ^ (x >> 16);
}

// This runs for each weight, on the exclusive or of its scrambled query and key. Kept unless below Head::dropped_below.
template <class Bits>
HEED_INLINE Bits dropout_draw(Bits x) {
  x *= 0x9e3779b1U;
  return (x ^ (x >> 15)) * 0x85ebca6bU;
}

}  // namespace heed::detail
