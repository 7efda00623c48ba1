#include "nn/idle_rows.hpp"

#include <cmath>

#include "base/float_modes.hpp"
#include "kernels/table.hpp"

namespace heed::detail {
namespace {

// It reads on instead of stopping early, so that the compiler can vectorise the loop over a contiguous row.
template <class T, class Test>
bool any_in_row(const MatrixOf<T>& matrix, Index row, const Test& test) {
  const T* const numbers = matrix.row(row);
  unsigned found = 0;
  for (Index j = 0; j < matrix.cols; ++j) found |= test(numbers[j * matrix.col_step]) ? 1U : 0U;
  return found != 0;
}

template <class T>
bool is_idle_nan(const MatrixOf<T>& x, const MatrixOf<T>& d_y, Index row) {
  if (d_y.cols > 0 && *d_y.row(row) != 0) return false;
  return !any_in_row(d_y, row, [](T number) { return number != 0; }) &&
         any_in_row(x, row, [](T number) { return !std::isfinite(number); });
}

}  // namespace

Matrix without_idle_nan(const Matrix& x, const Matrix& d_y, ScratchMemory& copy) {
  const DefaultFloatModes modes;
  Matrix result = x;
  for (Index i = 0; i < x.rows; ++i) {
    const bool is_idle = x.type == Type::float64 ? is_idle_nan(x.as<double>(), d_y.as<double>(), i)
                                                 : is_idle_nan(x.as<float>(), d_y.as<float>(), i);
    if (!is_idle) continue;
    if (result.data == x.data) {
      result = {copy.reserve(x.rows * x.cols * bytes_of(x.type)), x.rows, x.cols, x.cols, 1, x.type};
      kernels_for(x.type).copy(x, result);
    }
    fill_zero(result.row_block({i, i + 1}));
  }
  return result;
}

}  // namespace heed::detail
