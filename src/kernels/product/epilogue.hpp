#pragma once

#include "kernels/product/products.hpp"

namespace heed::detail::HEED_ISA {

// Turns a tile of sums into `out`. The tile has whole registers in rows `step` apart, and is used up. `up` is a second
// tile: for a gated epilogue it holds the second panel's sums, and otherwise it is spare.
// The bias is that of the tile's columns, with that of `up` one step further on. The residual has out's size.
template <class T>
void finish_tile(const Matrix& out, T* tile, T* up, Index step, const Epilogue& epilogue);

}  // namespace heed::detail::HEED_ISA
