// This rule says which cells of a grid a query sees.
#pragma once

#include "base/index.hpp"
#include "heed/grid.hpp"

namespace heed::detail {

// Dilation splits an axis into lattices: the cells with the same remainder. A window stays on its query's lattice.
struct GridAxis {
  Index size, window, dilation, shift;
  Index stride;  // tokens from one cell to the next
  GridMode mode;

  HEED_INLINE Index length(Index remainder = 0) const { return divide_up(size - remainder, dilation); }
  HEED_INLINE Index most_seen() const { return smaller(window, length()); }

  // Returns the steps of a lattice of `length` that a query at step `at` sees. Neither end falls as `at` rises.
  HEED_INLINE Range seen(Index at, Index length) const {
    Index first = at - window / 2;
    if (mode == GridMode::kInward) first = larger(0, smaller(first, length - window));
    if (mode == GridMode::kBlocks) first = at - (at + window - shift) % window;
    return Range{first, first + window}.within({0, length});
  }
};

// Grids of fewer dimensions have axes of size 1 in front.
struct GridRule {
  GridAxis z, y, x;

  HEED_INLINE Index cells() const { return z.size * y.size * x.size; }
  HEED_INLINE Index most_seen() const { return z.most_seen() * y.most_seen() * x.most_seen(); }
};

}  // namespace heed::detail
