#include "nn/idle_rows.hpp"

#include <cmath>

#include "base/float_modes.hpp"
#include "kernels/table.hpp"

namespace heed::detail {
namespace {

template <class T>
bool is_idle_nan(const MatrixOf<T>& x, const MatrixOf<T>& d_y, Index row) {
  for (Index j = 0; j < d_y.cols; ++j) {
    if (d_y.row(row)[j * d_y.col_step] != 0) return false;
  }
  for (Index j = 0; j < x.cols; ++j) {
    if (!std::isfinite(x.row(row)[j * x.col_step])) return true;
  }
  return false;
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
