#include "nn/trainable_linear.hpp"

#include <cmath>
#include <vector>

#include "base/float_modes.hpp"
#include "kernels/table.hpp"

namespace heed::detail {
namespace {

void repack(PackedMatrix& packed, const Matrix& b) {
  if (packed.empty()) packed = {b.type == Type::float64 ? Packing::kDouble : Packing::kFloat, b.rows, b.cols};
  packed.set_columns(0, b);
}

template <class T, class Test>
bool holds_for_row(const MatrixOf<T>& matrix, Index row, Test test) {
  for (Index j = 0; j < matrix.cols; ++j) {
    if (!test(matrix.row(row)[j * matrix.col_step])) return false;
  }
  return true;
}

// x, or a copy in which the rows that would give 0·NaN are zero.
template <class T>
Matrix without_idle_nan(const MatrixOf<T>& x, const MatrixOf<T>& d_y, std::vector<T>& copy) {
  Matrix result = x;
  for (Index i = 0; i < x.rows; ++i) {
    if (!holds_for_row(d_y, i, [](T d) { return d == 0; })) continue;
    if (holds_for_row(x, i, [](T number) { return std::isfinite(number); })) continue;
    if (copy.empty()) {
      copy.resize(static_cast<std::size_t>(x.rows * x.cols));
      result = row_major(copy.data(), x.rows, x.cols, x.cols);
      kernels_for(x.type).copy(x, result);
    }
    fill_zero(result.row_block({i, i + 1}));
  }
  return result;
}

}  // namespace

void TrainableLinear::pack(const Matrix& weight, const Matrix& bias, bool for_backward) {
  weight_ = weight;
  bias_ = bias;
  repack(forward_, weight.transposed());
  if (for_backward) repack(backward_, weight);
  if (!for_backward) backward_ = {};
}

void TrainableLinear::forward(const Matrix& y, const Matrix& x, const Executor& executor) const {
  multiply(y, x, forward_.empty() ? RightOperand(weight_.transposed()) : forward_, {bias_}, executor);
}

void TrainableLinear::backward(const Matrix& d_x, const Matrix& d_y, bool accumulate, const Executor& executor) const {
  multiply(d_x, d_y, backward_.empty() ? RightOperand(weight_) : backward_, accumulate ? adding_to(d_x) : Epilogue{},
           executor);
}

void linear_parameter_gradients(const Matrix& d_weight, const Matrix& d_bias, const Matrix& d_y, const Matrix& x,
                                const Executor& executor) {
  const DefaultFloatModes modes;
  const auto in_type = [&](auto zero) {
    using T = decltype(zero);
    std::vector<T> copy;
    multiply(d_weight, d_y.transposed(), without_idle_nan(x.as<T>(), d_y.as<T>(), copy), {}, executor);
  };
  x.type == Type::float64 ? in_type(0.0) : in_type(0.0F);
  if (d_bias.given()) sum_rows(d_bias, d_y);
}

}  // namespace heed::detail
