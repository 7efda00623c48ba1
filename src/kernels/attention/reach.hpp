// A reach is the keys that some queries see by position.
#pragma once

#include "kernels/attention/key_source.hpp"

namespace heed::detail {

// Returns the shortest range that holds both.
HEED_INLINE Range hull(Range a, Range b) {
  return a.empty() ? b : b.empty() ? a : Range{smaller(a.begin, b.begin), larger(a.end, b.end)};
}

// The two ranges may overlap. The global keys are the first ones, so the window never begins before them.
struct Reach {
  Range global, window;

  HEED_INLINE Reach joined(const Reach& other) const {
    return {hull(global, other.global), hull(window, other.window)};
  }
  // Returns the range without the keys at either end that are out of reach.
  HEED_INLINE Range trim(Range keys) const { return hull(global.within(keys), window.within(keys)); }

  // Returns the next keys in reach from position `at` on, up to a gap. Empty if there are none.
  HEED_INLINE Range run_from(Index at) const {
    const Range first{larger(at, global.begin), global.end}, second{larger(at, window.begin), window.end};
    return first.empty() || second.begin <= first.end ? hull(first, second) : first;
  }

  // Tiles begin at multiples of kTileKeys, so a query's result does not depend on which others it is computed with.
  HEED_INLINE Range tile_from(Index at) const {
    const Range run = run_from(at);
    return run.empty() ? run : trim({run.begin, (run.begin | (kTileKeys - 1)) + 1});
  }

  template <class Visit>
  HEED_INLINE void for_each_tile(Visit visit) const {
    for (Range tile = tile_from(0); !tile.empty(); tile = tile_from(tile.end)) visit(tile);
  }
};

}  // namespace heed::detail
