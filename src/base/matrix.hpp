// The one strided view inside the library.
#pragma once

#include <cstddef>
#include <type_traits>

#include "base/formats.hpp"
#include "base/index.hpp"

namespace heed::detail {

// Element (r, c) is data[r * row_step + c * col_step]. A matrix that was not given has no data.
// T is the type of an element, or void where only `type` tells it.
template <class T>
struct MatrixOf {
  T* data = nullptr;
  Index rows = 0, cols = 0, row_step = 0, col_step = 1;
  Type type = kTypeOf<T>;

  // To const, or to void. The library writes only through the views of outputs.
  template <class U, std::enable_if_t<std::is_same_v<U, const T> || std::is_same_v<U, void>, int> = 0>
  HEED_INLINE operator MatrixOf<U>() const {
    return as<U>();
  }
  template <class U>
  HEED_INLINE MatrixOf<U> as() const {
    return {static_cast<U*>(const_cast<std::remove_const_t<T>*>(data)), rows, cols, row_step, col_step, type};
  }

  HEED_INLINE bool given() const { return data != nullptr; }
  HEED_INLINE T* at(Index r, Index c) const {
    if (!given()) return nullptr;
    const Index offset = r * row_step + c * col_step;
    if constexpr (std::is_void_v<T>) {
      return static_cast<std::byte*>(data) + offset * bytes_of(type);
    } else {
      return data + offset;
    }
  }
  HEED_INLINE T* row(Index r) const { return data + r * row_step; }

  HEED_INLINE MatrixOf block(Range r, Range c) const {
    return {at(r.begin, c.begin), r.size(), c.size(), row_step, col_step, type};
  }
  HEED_INLINE MatrixOf row_block(Range r) const { return block(r, {0, cols}); }
  HEED_INLINE MatrixOf col_block(Range c) const { return block({0, rows}, c); }
  HEED_INLINE MatrixOf transposed() const { return {data, cols, rows, col_step, row_step, type}; }
};

using Matrix = MatrixOf<void>;

template <class T>
HEED_INLINE Matrix row_major(T* data, Index rows, Index cols, Index row_step) {
  return MatrixOf<T>{data, rows, cols, row_step};
}

// One batch entry and head of an argument.
HEED_INLINE Matrix matrix_of(const Tensor& tensor, Index batch = 0, Index head = 0) {
  const Matrix heads{tensor.data, 0, 0, tensor.strides[0], tensor.strides[1], tensor.type};
  return {heads.at(batch, head), tensor.shape[2], tensor.shape[3], tensor.strides[2], tensor.strides[3], tensor.type};
}

// The reverse, for an argument of the checked functions.
HEED_INLINE Tensor as_tensor(const Matrix& x) {
  return {Form::matrix, x.type, x.data, {1, 1, x.rows, x.cols}, {0, 0, x.row_step, x.col_step}};
}

// One element at a time: for code that is rarely run.
HEED_INLINE long double read(const Matrix& matrix, Index r, Index c) {
  return format_of(matrix.type).read(matrix.at(r, c));
}
HEED_INLINE void write(const Matrix& matrix, Index r, Index c, long double value) {
  format_of(matrix.type).write(matrix.at(r, c), value);
}

void fill_zero(const Matrix& matrix);
void fill_zero(const Tensor& tensor);

}  // namespace heed::detail
