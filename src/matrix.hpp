// Plain strided matrices, shared by the portable code and the kernels.
#pragma once

#include <cstddef>

#include "heed/detail/tensor.hpp"

// Kernels may call shared code only if it is always inlined or defined in a .cpp file. Otherwise the linker could keep
// an AVX-512 copy of it for everybody.
#define HEED_INLINE __attribute__((always_inline)) inline

namespace heed::detail {

HEED_INLINE constexpr Index smaller(Index a, Index b) { return a < b ? a : b; }
HEED_INLINE constexpr Index larger(Index a, Index b) { return a > b ? a : b; }
HEED_INLINE constexpr Index divide_up(Index count, Index unit) { return (count + unit - 1) / unit; }
HEED_INLINE constexpr Index round_up(Index count, Index unit) { return divide_up(count, unit) * unit; }

HEED_INLINE constexpr Index bytes_of(Type type) {
  if (type == Type::float32) return 4;
  if (type == Type::float64) return 8;
  if (type == Type::float16 || type == Type::bfloat16) return 2;
  return type == Type::long_double ? Index{sizeof(long double)} : 1;
}

// The integers begin <= i < end. An empty range may end before it begins, and then has a negative size.
struct Range {
  Index begin, end;

  HEED_INLINE Index size() const { return end - begin; }
  HEED_INLINE bool empty() const { return end <= begin; }
  HEED_INLINE Range within(Range other) const { return {larger(begin, other.begin), smaller(end, other.end)}; }
  // Piece number `index` when the range is cut into pieces of `length`.
  HEED_INLINE Range piece(Index index, Index length) const {
    return within({begin + index * length, begin + (index + 1) * length});
  }
};

// Element (r, c) is data[r * row_step + c * col_step]. A matrix that was not given has no data.
struct Matrix {
  void* data;
  Type type;
  Index rows, cols, row_step, col_step;

  HEED_INLINE bool given() const { return data != nullptr; }
  HEED_INLINE void* at(Index row, Index col) const {
    return given() ? static_cast<std::byte*>(data) + (row * row_step + col * col_step) * bytes_of(type) : nullptr;
  }
  HEED_INLINE Matrix block(Range row_range, Range col_range) const {
    return {at(row_range.begin, col_range.begin), type, row_range.size(), col_range.size(), row_step, col_step};
  }
  HEED_INLINE Matrix row_block(Range row_range) const { return block(row_range, {0, cols}); }
  HEED_INLINE Matrix transposed() const { return {data, type, cols, rows, col_step, row_step}; }
};

template <class T>
HEED_INLINE Matrix row_major(T* data, Index rows, Index cols, Index row_step) {
  return {const_cast<std::remove_const_t<T>*>(data), kTypeOf<T>, rows, cols, row_step, 1};
}

// One batch entry and head of a tensor.
HEED_INLINE Matrix matrix_of(const Tensor& tensor, Index batch, Index head) {
  const Matrix heads{tensor.data, tensor.type, 0, 0, tensor.strides[0], tensor.strides[1]};
  return {heads.at(batch, head), tensor.type, tensor.shape[2], tensor.shape[3], tensor.strides[2], tensor.strides[3]};
}

// One element at a time, of any floating-point type: for code that is rarely run.
long double read(const Matrix& matrix, Index row, Index col);
void write(const Matrix& matrix, Index row, Index col, long double value);

void fill_zero(const Matrix& matrix);
void fill_zero(const Tensor& tensor);

}  // namespace heed::detail
