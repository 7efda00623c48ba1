// These products have lanes along a block of queries. They serve the tiled forward and backward kernels.
#pragma once

#include "kernels/attention/query_block.hpp"
#include "kernels/product/micro_kernel.hpp"

namespace heed::detail::HEED_ISA {

// A dot product over a wide head is summed in pieces, or its rounding errors would add up to more than is promised.
HEED_INLINE Index piece_of_width(Index width) { return width > 256 ? 128 : width; }

// Sets c = a·b or, with `add`, c * keep + a·b. `keep` has a factor for each query.
// a: rows × depth, of T. b: depth × queries and c: rows × queries, in lines of `step` numbers.
template <class T>
HEED_INLINE void multiply_block(const Matrix& a, const T* b, T* c, Index step, Index queries, Lookahead& lookahead,
                                bool add = false, const T* keep = nullptr) {
  const Index piece = piece_of_width(a.cols);
  for (Index first = 0; first < a.cols; first += piece, add = true, keep = nullptr) {
    Product<T> product({a.rows, divide_up(queries, kLanes<T>), smaller(piece, a.cols - first)},
                       {static_cast<const T*>(a.data) + first * a.col_step, a.row_step, a.col_step},
                       {b + first * step, step}, {c, step});
    product.add = add;
    product.keep = keep;
    product.lookahead = &lookahead;
    multiply(product);
  }
}

// Returns the rows of a packed tile that belong to these keys.
HEED_INLINE Matrix rows_for(const Matrix& packed, Range tile, Range keys) {
  return packed.row_block({keys.begin - tile.begin, keys.end - tile.begin});
}

}  // namespace heed::detail::HEED_ISA
