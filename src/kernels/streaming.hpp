// A few packed rows times a matrix that is read once, where it lies, in whichever order it is stored.
#pragma once

#include "kernels/packing.hpp"
#include "kernels/product.hpp"

namespace heed::detail::HEED_ISA {

// Rows of T, each filled up to whole vectors with zeros.
template <class T>
struct PackedRows {
  T* data;
  Index count, step;
};

// Dot products of Rows rows of `a` with a vector's worth of B's columns, which are contiguous.
template <int Rows, class T, class Stored>
__attribute__((noinline)) void dot_strip(const T* a, Index a_step, const Stored* b, const Matrix B, Index ahead, T* c,
                                         Index c_step, bool add) {
  constexpr int kCount = kLanes<T>;
  constexpr int kColumns = static_cast<int>(smaller(kCount, kRegisters / 2 / Rows < 4 ? 2 : 4));
  const Index whole = B.rows / kCount * kCount;
  Vector<T> partial[Rows][kCount];
  for (int first = 0; first < kCount; first += kColumns) {
    const Stored* columns[kColumns];
    HEED_UNROLL for (int j = 0; j < kColumns; ++j) columns[j] = b + smaller(first + j, B.cols - 1) * B.col_step;
    Vector<T> sums[Rows * kColumns];
    HEED_UNROLL for (auto& sum : sums) sum = Vector<T>{};
    const auto take = [&](Index at, auto load_column) __attribute__((always_inline)) {
      HEED_UNROLL for (int j = 0; j < kColumns; ++j) {
        const Vector<T> column = load_column(columns[j] + at);
        __builtin_prefetch(columns[j] + at + ahead, 0, 2);
        HEED_UNROLL for (int r = 0; r < Rows; ++r) sums[r * kColumns + j] += load(a + r * a_step + at) * column;
      }
    };
    for (Index at = 0; at < whole; at += kCount) take(at, [](const Stored* from) { return load_as<T>(from); });
    if (whole < B.rows) take(whole, [&](const Stored* from) { return load_first<T>(from, B.rows - whole); });
    HEED_UNROLL for (int i = 0; i < Rows * kColumns; ++i) partial[i / kColumns][first + i % kColumns] = sums[i];
  }
  for (int r = 0; r < Rows; ++r)
    store(c + r * c_step, sum_each(partial[r]) + (add ? load(c + r * c_step) : Vector<T>{}));
}

template <class T, class Stored>
void multiply_stored(PackedRows<T> a, const Stored* b, const Matrix& B, Index ahead, PackedRows<T> c, bool add,
                     T* spare) {
  const bool by_rows = B.col_step == 1 && (B.cols > 1 || B.row_step != 1);
  const Index direct = by_rows ? B.cols / kLanes<T> : 0;
  multiply<true>(Product<T, Stored>{a.count, direct, B.rows, a.data, a.step, 1, b, B.row_step, c.data, c.step, add,
                                    nullptr, ahead});

  for (Index piece = direct; piece * kLanes<T> < B.cols; ++piece) {
    const Matrix part = B.block({0, B.rows}, Range{0, B.cols}.piece(piece, kLanes<T>));
    T* const to = c.data + piece * kLanes<T>;
    if (by_rows || B.row_step != 1) {
      pack(part, spare, kLanes<T>);
      multiply(Product<T>{a.count, 1, B.rows, a.data, a.step, 1, spare, kLanes<T>, to, c.step, add});
      continue;
    }
    const auto* from = static_cast<const Stored*>(part.data);
    for (Index r = 0; r < a.count;) {
      const Index rows = a.count - r >= 4 ? 4 : smaller(2, a.count - r);
      const auto strip = rows == 4   ? dot_strip<4, T, Stored>
                         : rows == 2 ? dot_strip<2, T, Stored>
                                     : dot_strip<1, T, Stored>;
      strip(a.data + r * a.step, a.step, from, part, ahead, to + r * c.step, c.step, add);
      r += rows;
    }
  }
}

// c = a·B, or c += a·B. Lanes past B's last column hold zeros or copies of it. `spare` holds B.rows vectors.
// What lies `ahead` elements further on in B is fetched meanwhile.
template <class T>
void multiply_streaming(PackedRows<T> a, const Matrix& B, Index ahead, PackedRows<T> c, bool add, T* spare) {
  with_storage<T>(B, [&](auto* b) { multiply_stored(a, b, B, ahead, c, add, spare); });
}

}  // namespace heed::detail::HEED_ISA
