// Visibility has one bit for each query of a block and key of a tile, which tells whether position and mask let it be
// seen.
#pragma once

#include <cstdint>

#include "kernels/attention/query_block.hpp"

namespace heed::detail::HEED_ISA {

struct Visibility {
  Range keys;     // without the keys at either end that nobody sees; empty if the tile can be skipped
  bool complete;  // every query sees every one of those keys, and `bits` is not filled in
  alignas(kVectorBytes) std::uint64_t bits[kBlockQueries<float>];  // bit j of bits[i]: row i sees keys.begin + j
};

HEED_INLINE std::uint64_t lowest_bits(Index count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << larger(count, 0)) - 1;
}

// Finds the bits for visible.keys, which it may trim.
void find_visible_bits(Visibility& visible, const QueryBlock& block);

// This takes at most kBlockQueries<float> queries and kTileKeys keys.
HEED_INLINE void find_visible(Visibility& visible, const QueryBlock& block, Range tile) {
  visible.keys = block.seen_by_any().trim(tile);
  visible.complete = block.sees_all(visible.keys) && !block.head().mask.given();
  if (!visible.complete && !visible.keys.empty()) find_visible_bits(visible, block);
}

// Does the same, but visible.keys stays the whole tile.
void find_visible_untrimmed(Visibility& visible, const QueryBlock& block, Range tile);

}  // namespace heed::detail::HEED_ISA
