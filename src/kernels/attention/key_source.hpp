// Where a kernel finds the keys and values of one key head.
#pragma once

#include "base/matrix.hpp"

namespace heed::detail {

// Keys are taken this many at a time: one bit for each in a 64-bit word.
inline constexpr Index kTileKeys = 64;

// Consecutive keys and their values, each as one strided matrix in its stored format.
struct KeyRun {
  Range positions;
  Matrix keys, values;
};

struct KeySource {
  Matrix keys, values;  // one strided array each
  Index first;          // the position of their row 0

  // The wanted keys, or the first of them. A run is cut short only at a multiple of kTileKeys, so a tile comes whole.
  HEED_INLINE KeyRun run(Range wanted) const {
    const Range rows{wanted.begin - first, wanted.end - first};
    return {wanted, keys.row_block(rows), values.row_block(rows)};
  }
};

}  // namespace heed::detail
