#pragma once

#include "nn/kernels/products.hpp"

namespace heed::detail::HEED_ISA {

// Turns a tile of sums into `out`, which may be the tile. The tile has whole registers in rows `step` apart. For a
// gated epilogue, a second tile `up` holds the second panel's sums, and their bias lies one step after that of the
// first. `out` and the residual have one size, and contiguous rows.
template <class T>
void finish_tile(const MatrixOf<T>& out, const T* tile, const T* up, Index step, const Epilogue& epilogue);

}  // namespace heed::detail::HEED_ISA
