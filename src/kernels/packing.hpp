// Between the caller's matrices, with any strides and storage type, and the kernels' rows of whole vectors.
#pragma once

#include "kernels/simd.hpp"

namespace heed::detail::HEED_ISA {

// Calls visit with the matrix's data as a pointer to its storage type.
template <class T, class Visit>
HEED_INLINE void with_storage(const Matrix& matrix, Visit visit) {
  if constexpr (std::is_same_v<T, float>) {
    if (matrix.type == Type::float16) return visit(static_cast<Half*>(matrix.data));
    if (matrix.type == Type::bfloat16) return visit(static_cast<Bfloat16*>(matrix.data));
  }
  visit(static_cast<T*>(matrix.data));
}

// to[r * step + c] = from(r, c) * factor. Each row's last vector is filled up with zeros.
template <class T>
void pack(const Matrix& from, T* to, Index step, T factor = 1);

// to(r, c) = from[r * step + c] * factor.
template <class T>
void unpack(const T* from, Index step, const Matrix& to, T factor = 1);

// to(r, c) += from[r * step + c] * factor, where `to` holds T. Along a step of 0 the terms add up.
template <class T>
void unpack_adding(const T* from, Index step, const Matrix& to, T factor = 1);

// A dense copy in the matrix's own storage order, so that no transposition is paid for. `to` holds rows × cols, each
// rounded up to whole vectors.
template <class T>
Matrix pack_in_order(const Matrix& from, T* to) {
  const bool by_columns = from.row_step == 1 && (from.col_step != 1 || from.cols == 1);
  const Matrix lines = by_columns ? from.transposed() : from;
  const Index step = round_up(lines.cols, kLanes<T>);
  pack(lines, to, step);
  const Matrix packed = row_major(to, lines.rows, lines.cols, step);
  return by_columns ? packed.transposed() : packed;
}

template <class T>
HEED_INLINE void set_zero(T* values, Index count) {
  std::memset(values, 0, static_cast<std::size_t>(count) * sizeof(T));
}

}  // namespace heed::detail::HEED_ISA
