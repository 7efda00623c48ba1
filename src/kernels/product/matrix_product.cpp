// The general matrix product: edges and packing around the micro-kernel.
#include "kernels/formats/packing.hpp"
#include "kernels/operations_table.hpp"
#include "kernels/product/micro_kernel.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
constexpr Index kPanelColumns = kWidestStrip* kLanes<T>;
constexpr Index kBlockDepth = 128;  // a panel is then at most 32 KB of stack
constexpr Index kBlockRows = 768;   // and a block of A stays in the second-level cache
constexpr Index kTileRows = 24;
constexpr Index kFewRows = 4;  // too few to repay packing B

template <class T>
HEED_INLINE bool has_whole_vectors(const Matrices<T>& m) {
  return m.column_step == 1 && m.columns % kLanes<std::remove_const_t<T>> == 0;
}

template <class T>
HEED_INLINE void multiply_in_place(const Matrices<T>& out, const Matrices<const T>& a, const T* b, Index b_step,
                                   bool add) {
  multiply(Product<T>{out.rows, divide_up(out.columns, kLanes<T>), a.columns, a.data, a.row_step, a.column_step, b,
                      b_step, out.data, out.row_step, add});
}

// `panel` holds a.columns rows of kPanelColumns numbers. An output that the micro-kernel cannot write goes through a
// tile.
template <class T>
void multiply_panel(const Matrices<T>& out, const Matrices<const T>& a, const T* panel, bool add) {
  if (has_whole_vectors(out)) return multiply_in_place(out, a, panel, kPanelColumns<T>, add);
  alignas(kVectorBytes) T tile[kTileRows * kPanelColumns<T>];
  for (Index row = 0; row < out.rows; row += kTileRows) {
    const Index rows = smaller(kTileRows, out.rows - row);
    multiply_in_place<T>({tile, rows, out.columns, kPanelColumns<T>}, a.middle_rows(row, rows), panel, kPanelColumns<T>,
                         false);
    if (add) unpack_adding(tile, kPanelColumns<T>, out.middle_rows(row, rows).untyped());
    if (!add) unpack(tile, kPanelColumns<T>, out.middle_rows(row, rows).untyped());
  }
}

// For a.columns <= kBlockDepth.
template <class T>
void multiply_block(const Matrices<T>& out, const Matrices<const T>& a, const Matrices<const T>& b, bool add) {
  if ((a.rows <= kFewRows || a.columns == 1) && has_whole_vectors(b) && has_whole_vectors(out)) {
    return multiply_in_place(out, a, b.data, b.row_step, add);
  }
  alignas(kVectorBytes) T panel[kBlockDepth * kPanelColumns<T>];
  for (Index column = 0; column < out.columns; column += kPanelColumns<T>) {
    const Index columns = smaller(kPanelColumns<T>, out.columns - column);
    pack(b.middle_columns(column, columns).untyped(), panel, kPanelColumns<T>);
    multiply_panel(out.middle_columns(column, columns), a, panel, add);
  }
}

// For rows of A and columns of B that are contiguous. Lanes run along the depth, so nothing is transposed.
template <class T>
void multiply_by_dots(const Matrices<T>& out, const Matrices<const T>& a, const Matrices<const T>& b, bool add) {
  constexpr int kColumns = 4;
  for (Index column = 0; column < out.columns; column += kColumns) {
    const T* columns[kColumns];
    HEED_UNROLL for (int c = 0; c < kColumns; ++c) columns[c] =
        b.data + smaller(column + c, out.columns - 1) * b.column_step;
    for (Index row = 0; row < out.rows; ++row) {
      Vector<T> sums[kColumns] = {};
      for_vectors<T>(
          a.columns, [&](Index k, Index count) __attribute__((always_inline)) {
            const Vector<T> x = load_first<T>(a.row(row) + k, count);
            HEED_UNROLL for (int c = 0; c < kColumns; ++c) sums[c] += x * load_first<T>(columns[c] + k, count);
          });
      HEED_UNROLL for (int c = 0; c < kColumns; ++c) {
        if (column + c >= out.columns) break;
        T& to = out.row(row)[(column + c) * out.column_step];
        to = add ? to + sum_of_lanes(sums[c]) : sum_of_lanes(sums[c]);
      }
    }
  }
}

template <class T>
void multiply_blocks(const Matrices<T>& out, const Matrices<const T>& a, const Matrices<const T>& b, bool add) {
  for (Index row = 0; row < out.rows; row += kBlockRows) {
    const Index rows = smaller(kBlockRows, out.rows - row);
    for (Index k = 0; k < a.columns; k += kBlockDepth) {
      const Index depth = smaller(kBlockDepth, a.columns - k);
      multiply_block(out.middle_rows(row, rows), a.middle_rows(row, rows).middle_columns(k, depth),
                     b.middle_rows(k, depth), add || k > 0);
    }
  }
}

template <class T>
void multiply_stacks(const Matrices<T>& out, const Matrices<const T>& a, const Matrices<const T>& b, bool add) {
  for (Index e = 0; e < out.count; ++e) {
    if (a.columns == 0) {
      if (!add) fill_zero(out[e].untyped());
    } else if (a.rows <= kFewRows && a.column_step == 1 && b.row_step == 1) {
      multiply_by_dots(out[e], a[e], b[e], add);
    } else if (out.column_step != 1) {
      multiply_blocks(out[e].transposed(), b[e].transposed(), a[e].transposed(), add);
    } else {
      multiply_blocks(out[e], a[e], b[e], add);
    }
  }
}

template <class T>
Index packed_size(Index rows, Index columns) {
  return rows * round_up(columns, kPanelColumns<T>);
}

template <class T>
void pack_panels(T* packed, const Matrices<const T>& b) {
  for (Index column = 0; column < b.columns; column += kPanelColumns<T>) {
    const Index columns = smaller(kPanelColumns<T>, b.columns - column);
    pack(b.middle_columns(column, columns).untyped(), packed + column * b.rows, kPanelColumns<T>);
  }
}

template <class T>
void multiply_packed(const Matrices<T>& out, const Matrices<const T>& a, const T* packed, bool add) {
  constexpr Index kRows = 96;  // of A, which is read at its full depth for each panel
  for (Index row = 0; row < out.rows; row += kRows) {
    const Index rows = smaller(kRows, out.rows - row);
    for (Index column = 0; column < out.columns; column += kPanelColumns<T>) {
      const Index columns = smaller(kPanelColumns<T>, out.columns - column);
      multiply_panel(out.middle_rows(row, rows).middle_columns(column, columns), a.middle_rows(row, rows),
                     packed + column * a.columns, add);
    }
  }
}

}  // namespace

template <class T>
void add_products(Operations<T>& table) {
  table.multiply = multiply_stacks<T>;
  table.packed_size = packed_size<T>;
  table.pack = pack_panels<T>;
  table.multiply_packed = multiply_packed<T>;
}

template void add_products(Operations<float>&);
template void add_products(Operations<double>&);

}  // namespace heed::detail::HEED_ISA
