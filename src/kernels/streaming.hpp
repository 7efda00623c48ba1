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

// At most kLanes contiguous columns.
template <class Stored>
struct Columns {
  const Stored* data;
  Index count, length, step, ahead;
};

// The dot product of each of Rows rows of `a` with each column gives one vector of `c`.
template <int Rows, class T, class Stored>
__attribute__((noinline)) void dot_strip(const T* a, Index a_step, const Columns<Stored>& given, T* c, Index c_step,
                                         bool add) {
  const Columns<Stored> b = given;
  constexpr int kCount = kLanes<T>;
  constexpr int kColumns = static_cast<int>(smaller(kCount, kRegisters / 2 / Rows < 4 ? 2 : 4));
  const Index whole = b.length / kCount * kCount;
  Vector<T> partial[Rows][kCount];
  for (int first = 0; first < kCount; first += kColumns) {
    const Stored* columns[kColumns];
    HEED_UNROLL for (int j = 0; j < kColumns; ++j) columns[j] = b.data + smaller(first + j, b.count - 1) * b.step;
    Vector<T> sums[Rows * kColumns];
    HEED_UNROLL for (auto& sum : sums) sum = Vector<T>{};
    const auto take = [&](Index at, auto load_column) __attribute__((always_inline)) {
      HEED_UNROLL for (int j = 0; j < kColumns; ++j) {
        const Vector<T> column = load_column(columns[j] + at);
        __builtin_prefetch(columns[j] + at + b.ahead);
        HEED_UNROLL for (int r = 0; r < Rows; ++r) sums[r * kColumns + j] += load(a + r * a_step + at) * column;
      }
    };
    for (Index at = 0; at < whole; at += kCount) take(at, [](const Stored* from) { return load_as<T>(from); });
    if (whole < b.length) take(whole, [&](const Stored* from) { return load_first<T>(from, b.length - whole); });
    HEED_UNROLL for (int i = 0; i < Rows * kColumns; ++i) partial[i / kColumns][first + i % kColumns] = sums[i];
  }
  for (int r = 0; r < Rows; ++r)
    store(c + r * c_step, sum_each(partial[r]) + (add ? load(c + r * c_step) : Vector<T>{}));
}

// For a B whose columns are contiguous.
template <class T, class Stored>
void multiply_by_dots(PackedRows<T> a, const Stored* b, const Matrix& B, Index ahead, PackedRows<T> c, bool add) {
  for (Index first = 0; first < B.cols; first += kLanes<T>) {
    const Columns<Stored> columns{b + first * B.col_step, smaller(kLanes<T>, B.cols - first), B.rows, B.col_step,
                                  ahead};
    Index r = 0;
    for (; r + 4 <= a.count; r += 4)
      dot_strip<4>(a.data + r * a.step, a.step, columns, c.data + r * c.step + first, c.step, add);
    for (; r + 2 <= a.count; r += 2)
      dot_strip<2>(a.data + r * a.step, a.step, columns, c.data + r * c.step + first, c.step, add);
    for (; r < a.count; ++r)
      dot_strip<1>(a.data + r * a.step, a.step, columns, c.data + r * c.step + first, c.step, add);
  }
}

// For any other B, a band of rows at a time. What cannot be loaded as whole vectors is packed.
template <class T, class Stored>
void multiply_by_bands(PackedRows<T> a, const Stored* b, const Matrix& B, Index ahead, PackedRows<T> c, bool add) {
  constexpr Index kTallest = 64;
  const Index whole = B.col_step == 1 ? B.cols / kLanes<T> : 0;
  const Index height = whole > kWidestStrip ? 16 : kTallest;  // several strips pass over it, and memory likes order
  for (Index first = 0; first < B.rows; first += height, add = true) {
    const Range band = Range{first, B.rows}.piece(0, height);
    multiply<true>(Product<T, Stored>{a.count, whole, band.size(), a.data + first, a.step, 1, b + first * B.row_step,
                                      B.row_step, c.data, c.step, add, nullptr, ahead});
    for (Index v = whole; v * kLanes<T> < B.cols; ++v) {
      alignas(kVectorBytes) T packed[kTallest * kLanes<T>];
      pack(B.block(band, Range{0, B.cols}.piece(v, kLanes<T>)), packed, kLanes<T>);
      multiply(Product<T>{a.count, 1, band.size(), a.data + first, a.step, 1, packed, kLanes<T>, c.data + v * kLanes<T>,
                          c.step, add});
    }
  }
}

// c = a·B, or c += a·B. Lanes past B's last column hold zeros or copies of it.
// What lies `ahead` elements further on in B is fetched meanwhile.
template <class T>
void multiply_streaming(PackedRows<T> a, const Matrix& B, Index ahead, PackedRows<T> c, bool add) {
  const bool by_dots = B.row_step == 1 && (B.col_step != 1 || B.cols == 1);
  with_storage<T>(B, [&](auto* b) {
    by_dots ? multiply_by_dots(a, b, B, ahead, c, add) : multiply_by_bands(a, b, B, ahead, c, add);
  });
}

}  // namespace heed::detail::HEED_ISA
