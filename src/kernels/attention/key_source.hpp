// A key source is where a kernel finds the keys and values of one key head.
#pragma once

#include "base/matrix.hpp"
#include "kernels/attention/page.hpp"

namespace heed::detail {

// Keys are taken this many at a time: one bit for each in a 64-bit word.
inline constexpr Index kTileKeys = 64;
static_assert(kPageTokens % kTileKeys == 0);

// A run holds consecutive keys and their values, each as one strided matrix in its stored format.
struct KeyRun {
  Range positions;
  Matrix keys, values;
  QuantisedHead quantised;  // from the run's first key on, if the matrices hold int8

  HEED_INLINE bool is_quantised() const { return keys.type == Type::int8; }
};

struct KeySource {
  Matrix keys, values;               // The keys and values are one strided array each,
  const PageTable* pages = nullptr;  // or else they lie in a cache's pages,
  Index head = 0;                    // as this head of them.

  // Returns the wanted keys, or the first of them. A run is cut short only at a multiple of kTileKeys, so a tile comes
  // whole.
  HEED_INLINE KeyRun run(Range wanted) const {
    if (pages == nullptr) return {wanted, keys.row_block(wanted), values.row_block(wanted), {}};
    return run_in_page(wanted);
  }
  KeyRun run_in_page(Range wanted) const;
};

}  // namespace heed::detail
