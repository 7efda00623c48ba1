#include "heed/linear.hpp"

#include "base/errors.hpp"
#include "nn/packed_linear.hpp"
#include "nn/row_blocks.hpp"

namespace heed {

using namespace detail;

std::shared_ptr<const PackedLinear> Linear::pack(const Tensor& weight, const Tensor& bias,
                                                 const LinearOptions& options) {
  check_usable("weight", weight);
  const Matrix rows = matrix_of(weight);
  const Matrix bias_row = feature_row("bias", bias, rows.rows);
  auto packed = std::make_shared<PackedLinear>(rows.rows, rows.cols, rows.type, options);
  if (packed->needs_balance()) {
    Balance balance(rows.cols);
    balance.add(rows);
    packed->set_balance(balance);
  }
  packed->set_weights(0, rows);
  if (bias_row.given()) packed->set_bias(0, bias_row);
  return packed;
}

Index Linear::inputs() const { return packed_->inputs(); }
Index Linear::outputs() const { return packed_->outputs(); }
Index Linear::bytes() const { return packed_->bytes(); }

void Linear::read_row(Index row, float* to) const {
  require(row >= 0 && row < packed_->rows(), "row is ", row, ", but the weight has ", packed_->rows(), " rows");
  packed_->read_row(row, to);
}

void Linear::run(const Tensor& output, const Tensor& x, const Tensor& residual, const Executor& executor) const {
  check_usable("X", x);
  check_usable("output", output);
  check_matrix_shape("X", x, x.shape[2], inputs());
  check_matrix_shape("output", output, x.shape[2], outputs());
  check_disjoint({{"output", output}}, {{"X", x}});
  if (given(residual)) {
    check_matrix_shape("residual", residual, x.shape[2], outputs());
    check_row_operands({{"output", output}}, {{"residual", residual}});
  }
  packed_->forward(matrix_of(output).as<float>(), matrix_of(x).as<const float>(), matrix_of(residual).as<const float>(),
                   executor);
}

}  // namespace heed
