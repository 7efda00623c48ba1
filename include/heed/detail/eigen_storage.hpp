// Whether an Eigen object's coefficients lie in memory, and where. This header needs no Eigen header.
//
// Eigen 3.4 forgets the stride of a vector that it reshapes, as in a_row_major.col(0).reshaped(3, 4). Blocks and
// transposes of the result inherit the fault. So their place is worked out here, from the object underneath.
#pragma once

#include <type_traits>
#include <utility>

#include "heed/view.hpp"

namespace Eigen {
template <class, int, int, int>
class Reshaped;
template <class, int, int, bool>
class Block;
template <class, int>
class Diagonal;
template <class>
class Transpose;
template <class>
class ArrayWrapper;
template <class>
class MatrixWrapper;
}  // namespace Eigen

namespace heed::detail {

template <class Dense, class = void>
inline constexpr bool kIsEigen = false;
template <class Dense>
inline constexpr bool kIsEigen<Dense, std::void_t<typename std::decay_t<Dense>::PlainObject>> = true;

inline constexpr unsigned kEigenDirectAccessBit = 0x40;

// Coefficient (i, j) is data[i * row_step + j * col_step].
template <class T>
struct Place {
  const T* data;
  Index row_step, col_step;

  const T* at(Index i, Index j) const { return data != nullptr ? data + i * row_step + j * col_step : data; }
};

template <class Dense, class = void>
inline constexpr bool kHasData = false;
template <class Dense>
inline constexpr bool kHasData<Dense, std::void_t<decltype(std::declval<const Dense&>().data())>> = true;

// kInMemory: it has a place. kReshaped: Eigen may be wrong about it, and place() is right.
template <class Dense>
struct Storage {
  // Eigen 3.4 sets the bit for slices that have no data().
  static constexpr bool kInMemory = (Dense::Flags & kEigenDirectAccessBit) != 0 && kHasData<Dense>;
  static constexpr bool kReshaped = false;
};

template <class Dense>
using StorageOf = Storage<std::decay_t<decltype(std::declval<Dense&>().derived())>>;

template <class Dense>
inline constexpr bool kHasStorage = StorageOf<Dense>::kInMemory;

template <class Dense>
Place<typename Dense::Scalar> place_of(const Dense& dense) {
  const auto& matrix = dense.derived();
  if constexpr (StorageOf<Dense>::kReshaped) {
    return StorageOf<Dense>::place(matrix, place_of(matrix.nestedExpression()));
  } else {
    return {matrix.data(), matrix.rowStride(), matrix.colStride()};
  }
}

template <class Outer, class Inner>
struct NestedStorage {
  static constexpr bool kInMemory = (Outer::Flags & kEigenDirectAccessBit) != 0 && kHasStorage<Inner>;
  static constexpr bool kReshaped = kInMemory && StorageOf<Inner>::kReshaped;

  template <class T>
  static Place<T> place(const Outer& /*unused*/, Place<T> inside) {
    return inside;
  }
};

template <class Inner>
struct Storage<Eigen::ArrayWrapper<Inner>> : NestedStorage<Eigen::ArrayWrapper<Inner>, Inner> {};
template <class Inner>
struct Storage<Eigen::MatrixWrapper<Inner>> : NestedStorage<Eigen::MatrixWrapper<Inner>, Inner> {};

template <class Inner>
struct Storage<Eigen::Transpose<Inner>> : NestedStorage<Eigen::Transpose<Inner>, Inner> {
  template <class Outer, class T>
  static Place<T> place(const Outer& /*unused*/, Place<T> inside) {
    return {inside.data, inside.col_step, inside.row_step};
  }
};

template <class Inner, int Rows, int Cols, bool IsPanel>
struct Storage<Eigen::Block<Inner, Rows, Cols, IsPanel>>
    : NestedStorage<Eigen::Block<Inner, Rows, Cols, IsPanel>, Inner> {
  template <class Outer, class T>
  static Place<T> place(const Outer& block, Place<T> inside) {
    return {inside.at(block.startRow(), block.startCol()), inside.row_step, inside.col_step};
  }
};

template <class Inner, int Number>
struct Storage<Eigen::Diagonal<Inner, Number>> : NestedStorage<Eigen::Diagonal<Inner, Number>, Inner> {
  template <class Outer, class T>
  static Place<T> place(const Outer& diagonal, Place<T> inside) {
    const Index above = diagonal.index();
    return {above > 0 ? inside.at(0, above) : inside.at(-above, 0), inside.row_step + inside.col_step, 0};
  }
};

template <class Inner, int Rows, int Cols, int Order>
struct Storage<Eigen::Reshaped<Inner, Rows, Cols, Order>>
    : NestedStorage<Eigen::Reshaped<Inner, Rows, Cols, Order>, Inner> {
  static constexpr bool kReshaped = NestedStorage<Eigen::Reshaped<Inner, Rows, Cols, Order>, Inner>::kInMemory;

  // It is in memory only if it follows the inner object's own order, in which that has one step throughout.
  template <class Outer, class T>
  static Place<T> place(const Outer& reshaped, Place<T> inside) {
    if (Inner::IsRowMajor) return {inside.data, inside.col_step * reshaped.cols(), inside.col_step};
    return {inside.data, inside.row_step, inside.row_step * reshaped.rows()};
  }
};

// Its value, as a plain matrix or array that has its storage order.
template <class Plain, class Dense>
Plain evaluated(Dense&& dense) {
  if constexpr (StorageOf<Dense>::kReshaped) {
    const auto place = place_of(dense);
    return Plain::NullaryExpr(dense.rows(), dense.cols(), [&](Index i, Index j) { return *place.at(i, j); });
  } else {
    return Plain(std::forward<Dense>(dense));
  }
}

}  // namespace heed::detail
