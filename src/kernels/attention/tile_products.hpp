// Products with lanes along a block of queries, for the tiled forward and backward kernels.
#pragma once

#include "kernels/attention/visibility.hpp"
#include "kernels/product/micro_kernel.hpp"

namespace heed::detail::HEED_ISA {

// c = a·b, or c = c * keep + a·b. `a` is packed in T; b and c have one line of kBlockQueries for each row.
template <class T>
HEED_INLINE void multiply_block(const Matrix& a, const T* b, T* c, Index queries, Lookahead& lookahead,
                                bool add = false, const T* keep = nullptr) {
  multiply(Product<T>{a.rows, divide_up(queries, kLanes<T>), a.cols, static_cast<const T*>(a.data), a.row_step,
                      a.col_step, b, kBlockQueries<T>, c, kBlockQueries<T>, add, keep, 0, &lookahead});
}

// The keys of the tile after this one.
HEED_INLINE Range next_tile(Range tile, Range keys) { return keys.within({tile.end, tile.end + kTileKeys}); }

// The rows of a packed tile that belong to these keys.
HEED_INLINE Matrix rows_for(const Matrix& packed, Range tile, Range keys) {
  return packed.row_block({keys.begin - tile.begin, keys.end - tile.begin});
}

}  // namespace heed::detail::HEED_ISA
