#include "kernels/formats/packing.hpp"

#include "kernels/table.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T, class Stored>
void pack_stored(const Stored* from, const Matrix m, T* to, Index step, T factor) {
  constexpr Index kCount = kLanes<T>;
  if (m.col_step == 1 || m.cols == 1) {
    const Index whole = m.cols / kCount * kCount;
    for (Index r = 0; r < m.rows; ++r, from += m.row_step, to += step) {
      for (Index c = 0; c < whole; c += kCount) store(to + c, load_as<T>(from + c) * factor);
      if (whole < m.cols) store(to + whole, load_first<T>(from + whole, m.cols - whole) * factor);
    }
    return;
  }
  for (Index c = 0; c < m.cols; c += kCount) {
    const Index cols = smaller(kCount, m.cols - c);
    if (m.row_step == 1 && m.rows > 1) {
      for (Index r = 0; r < m.rows; r += kCount) {
        const Index rows = smaller(kCount, m.rows - r);
        const Stored* column = from + r + c * m.col_step;
        Vector<T> square[kCount];
        if (rows == kCount && cols == kCount) {
          HEED_UNROLL for (Index i = 0; i < kCount; ++i) square[i] = load_as<T>(column + i * m.col_step);
          transpose(square);
          HEED_UNROLL for (Index i = 0; i < kCount; ++i) store(to + (r + i) * step + c, square[i] * factor);
          continue;
        }
        Vector<T> edge[kCount];
        for (Index i = 0; i < kCount; ++i)
          edge[i] = i < cols ? load_first<T>(column + i * m.col_step, rows) : Vector<T>{};
        transpose(edge);
        for (Index i = 0; i < rows; ++i) store(to + (r + i) * step + c, edge[i] * factor);
      }
      continue;
    }
    for (Index r = 0; r < m.rows; ++r) {
      Stored lanes[kCount] = {};
      for (Index i = 0; i < cols; ++i) lanes[i] = from[r * m.row_step + (c + i) * m.col_step];
      store(to + r * step + c, load_as<T>(lanes) * factor);
    }
  }
}

template <bool Add, class T, class Stored>
void unpack_stored(const T* from, Index step, Stored* to, const Matrix m, T factor) {
  constexpr Index kCount = kLanes<T>;
  const auto put = [factor](Stored* place, Vector<T> x, Index count) HEED_INLINE_LAMBDA {
    store_first(place, Add ? x * factor + load_first<T>(place, count) : x * factor, count);
  };
  if (m.col_step == 1 || m.cols == 1) {
    const Index whole = m.cols / kCount * kCount;
    for (Index r = 0; r < m.rows; ++r, from += step, to += m.row_step) {
      for (Index c = 0; c < whole; c += kCount) put(to + c, load(from + c), kCount);
      if (whole < m.cols) put(to + whole, load(from + whole), m.cols - whole);
    }
    return;
  }
  for (Index c = 0; c < m.cols; c += kCount) {
    const Index cols = smaller(kCount, m.cols - c);
    if (m.row_step == 1 && m.rows > 1) {
      for (Index r = 0; r < m.rows; r += kCount) {
        const Index rows = smaller(kCount, m.rows - r);
        Stored* column = to + r + c * m.col_step;
        Vector<T> square[kCount];
        if (rows == kCount && cols == kCount) {
          HEED_UNROLL for (Index i = 0; i < kCount; ++i) square[i] = load(from + (r + i) * step + c);
          transpose(square);
          HEED_UNROLL for (Index i = 0; i < kCount; ++i) put(column + i * m.col_step, square[i], kCount);
          continue;
        }
        Vector<T> edge[kCount];
        for (Index i = 0; i < kCount; ++i) edge[i] = i < rows ? load(from + (r + i) * step + c) : Vector<T>{};
        transpose(edge);
        for (Index i = 0; i < cols; ++i) put(column + i * m.col_step, edge[i], rows);
      }
      continue;
    }
    for (Index r = 0; r < m.rows; ++r) {
      for (Index i = c; i < c + cols; ++i) put(to + r * m.row_step + i * m.col_step, splat(from[r * step + i]), 1);
    }
  }
}

template <class T>
void copy_matrix(const Matrix& from, const Matrix& to) {
  constexpr Index kRows = 16;
  constexpr Index kCols = 64;
  alignas(kVectorBytes) T buffer[kRows * kCols];
  for (Index r = 0; r * kRows < from.rows; ++r) {
    for (Index c = 0; c * kCols < from.cols; ++c) {
      const Range rows = Range{0, from.rows}.piece(r, kRows);
      const Range cols = Range{0, from.cols}.piece(c, kCols);
      pack(from.block(rows, cols), buffer, kCols);
      unpack(buffer, kCols, to.block(rows, cols));
    }
  }
}

}  // namespace

void add_copy(AttentionKernels& table) {
  table.floats.copy = copy_matrix<float>;
  table.doubles.copy = copy_matrix<double>;
}

template <class T>
void pack(const Matrix& from, T* to, Index step, T factor) {
  with_storage<T>(from, [&](auto* data) { pack_stored(data, from, to, step, factor); });
}

template <class T>
void unpack(const T* from, Index step, const Matrix& to, T factor) {
  with_storage<T>(to, [&](auto* data) { unpack_stored<false>(from, step, data, to, factor); });
}

template <class T>
void unpack_adding(const T* from, Index step, const Matrix& to, T factor) {
  unpack_stored<true>(from, step, static_cast<T*>(to.data), to, factor);
}

template void pack(const Matrix&, float*, Index, float);
template void unpack(const float*, Index, const Matrix&, float);
template void unpack_adding(const float*, Index, const Matrix&, float);
template void pack(const Matrix&, double*, Index, double);
template void unpack(const double*, Index, const Matrix&, double);
template void unpack_adding(const double*, Index, const Matrix&, double);

}  // namespace heed::detail::HEED_ISA
