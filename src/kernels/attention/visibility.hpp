// Which keys of a tile each query of a block sees, by position and by mask: one bit for each pair.
#pragma once

#include "attention/head.hpp"
#include "kernels/formats/load_store.hpp"
#include "kernels/table.hpp"

namespace heed::detail::HEED_ISA {

// Vectors of queries in a score tile. With three, a strip of the micro-kernel has 4 or 8 rows, which divides the usual
// widths.
inline constexpr Index kBlockVectors = 3;
template <class T>
inline constexpr Index kBlockQueries = kBlockVectors* kLanes<T>;

struct Visibility {
  Range queries;
  Range keys;     // without the keys at either end that nobody sees; empty if the tile can be skipped
  bool complete;  // every query sees every one of those keys, and `bits` is not filled in
  alignas(kVectorBytes)
      std::uint64_t bits[kBlockQueries<float>];  // bit j of bits[i]: queries.begin + i sees keys.begin + j
};

HEED_INLINE std::uint64_t lowest_bits(Index count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << larger(count, 0)) - 1;
}

HEED_INLINE std::uint64_t mask_row_bits(const unsigned char* row, Index count, Index step) {
  std::uint64_t bits = 0;
  Index j = 0;
  for (; step == 1 && j + 8 <= count && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__; j += 8) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, row + j, 8);
    bits |= (bytes * 0x0102040810204080U) >> 56 << j;  // the product gathers bit 0 of each byte in its top byte
  }
  for (; j < count; ++j) bits |= std::uint64_t{row[j * step]} << j;
  return bits;
}

inline void read_mask(const Matrix mask, std::uint64_t* __restrict bits) {
  const auto* __restrict bytes = static_cast<const unsigned char*>(mask.data);
  if (mask.row_step == 1 && mask.col_step != 1) {
    for (Index i = 0; i < mask.rows; ++i) bits[i] = 0;
    for (Index j = 0; j < mask.cols; ++j) {
      for (Index i = 0; i < mask.rows; ++i) bits[i] |= std::uint64_t{bytes[i + j * mask.col_step]} << j;
    }
    return;
  }
  for (Index i = 0; i < mask.rows; ++i) {
    bits[i] =
        i > 0 && mask.row_step == 0 ? bits[0] : mask_row_bits(bytes + i * mask.row_step, mask.cols, mask.col_step);
  }
}

// At most kBlockQueries<float> queries and kTileKeys keys.
inline void find_visible(Visibility& visible, const Head& head, Range queries, Range tile) {
  const Range keys = head.seen_by_any(queries).within(tile);
  const bool within_reach = head.seen_by_all(queries).within(keys).size() == keys.size();
  visible.queries = queries;
  visible.keys = keys;
  visible.complete = within_reach && !head.mask.given();
  if (visible.complete || keys.empty()) return;

  const Index count = queries.size();
  if (head.mask.given()) read_mask(head.mask.block(queries, keys), visible.bits);
  std::uint64_t by_any = 0, by_all = ~std::uint64_t{0};
  for (Index i = 0; i < count; ++i) {
    std::uint64_t bits = head.mask.given() ? visible.bits[i] : ~std::uint64_t{0};
    if (!within_reach) {
      const Range own = head.seen_by_any({queries.begin + i, queries.begin + i + 1}).within(keys);
      bits &= lowest_bits(own.end - keys.begin) & ~lowest_bits(own.begin - keys.begin);
    }
    visible.bits[i] = bits;
    by_any |= bits;
    by_all &= bits;
  }
  if (by_any == 0) {
    visible.keys.end = keys.begin;
    return;
  }
  const int skipped = __builtin_ctzll(by_any);
  visible.keys = {keys.begin + skipped, keys.begin + 64 - __builtin_clzll(by_any)};
  visible.complete = by_all >> skipped == lowest_bits(visible.keys.size());
  for (Index i = 0; i < round_up(count, kLanes<float>); ++i)
    visible.bits[i] = i < count ? visible.bits[i] >> skipped : 0;
}

// The same, but visible.keys stays the whole tile.
inline void find_visible_in_all(Visibility& visible, const Head& head, Range queries, Range tile) {
  find_visible(visible, head, queries, tile);
  const Range seen = visible.keys;
  visible.keys = tile;
  if (seen.size() == tile.size()) return;
  for (Index i = 0; i < round_up(queries.size(), kLanes<float>); ++i) {
    visible.bits[i] =
        seen.empty() ? 0 : (visible.complete ? lowest_bits(seen.size()) : visible.bits[i]) << (seen.begin - tile.begin);
  }
  visible.complete = false;
}

// Tiles begin at multiples of kTileKeys, so a query's result does not depend on which others it is computed with.
template <class Visit>
HEED_INLINE void for_each_tile(Range keys, Visit visit) {
  for (Index begin = keys.begin / kTileKeys * kTileKeys; !keys.empty() && begin < keys.end; begin += kTileKeys) {
    visit(keys.within({begin, begin + kTileKeys}));
  }
}

}  // namespace heed::detail::HEED_ISA
