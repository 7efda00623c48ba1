// A typed view of a stack of matrices. With it, one dispatched operation serves a whole batch of tiny problems.
#pragma once

#include "base/matrix.hpp"

namespace heed::detail {

// Element (i, j) of matrix e is data[e * step + i * row_step + j * column_step]. A step of 0 repeats an input.
template <class T>
struct Matrices {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index row_step = 0;
  Index column_step = 1;
  Index count = 1;
  Index step = 0;

  HEED_INLINE operator Matrices<const T>() const { return {data, rows, columns, row_step, column_step, count, step}; }

  HEED_INLINE T* moved(Index offset) const { return data != nullptr ? data + offset : data; }  // empty ones may be null
  HEED_INLINE T* row(Index i) const { return data + i * row_step; }

  HEED_INLINE Matrices operator[](Index e) const { return middle_matrices(e, 1); }
  HEED_INLINE Matrix untyped() const {
    return {const_cast<std::remove_const_t<T>*>(data), rows, columns, row_step, column_step, kTypeOf<T>};
  }

  HEED_INLINE Matrices middle_rows(Index first, Index size) const {
    return {moved(first * row_step), size, columns, row_step, column_step, count, step};
  }
  HEED_INLINE Matrices middle_columns(Index first, Index size) const {
    return {moved(first * column_step), rows, size, row_step, column_step, count, step};
  }
  HEED_INLINE Matrices middle_matrices(Index first, Index size) const {
    return {moved(first * step), rows, columns, row_step, column_step, size, step};
  }
  HEED_INLINE Matrices transposed() const { return {data, columns, rows, column_step, row_step, count, step}; }

  // One matrix as `parts` matrices: of consecutive rows, or of every parts-th row.
  HEED_INLINE Matrices cut(Index parts) const {
    return {data, rows / parts, columns, row_step, column_step, parts, rows / parts * row_step};
  }
  HEED_INLINE Matrices dealt(Index parts) const {
    return {data, rows / parts, columns, parts * row_step, column_step, parts, row_step};
  }
};

}  // namespace heed::detail
