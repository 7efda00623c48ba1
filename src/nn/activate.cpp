#include "heed/activate.hpp"

#include "base/errors.hpp"
#include "nn/kernels/layer_kernels.hpp"
#include "nn/row_blocks.hpp"

namespace heed::detail {
namespace {

void check_known(Activation f) {
  if (f < Activation::kNone || f > Activation::kSilu) refuse("there is no activation number ", static_cast<int>(f));
}

// Elements are independent, so the columns of a column-major x serve as rows.
Matrix in_order_of(const Tensor& x, const Tensor& tensor) {
  const bool by_columns = x.strides[2] == 1 && (x.strides[3] != 1 || x.shape[3] == 1);
  return by_columns ? matrix_of(tensor).transposed() : matrix_of(tensor);
}

}  // namespace

void activate(const Tensor& y, const Tensor& x, const Tensor& up, Activation f, const Executor& executor) {
  check_known(f);
  check_row_operands({{"output", y}}, {{given(up) ? "gate" : "X", x}, {"up", up}});
  const std::array matrices{in_order_of(x, y), in_order_of(x, up), in_order_of(x, x)};
  with_arithmetic(x, [&](auto zero) {
    using T = decltype(zero);
    for_row_blocks<T>(matrices, 1, executor, [&](Range /*rows*/, const auto& blocks) {
      const auto& [y_rows, up_rows, x_rows] = blocks;
      part_kernels<T>().activate(f, y_rows, x_rows, up_rows);
    });
  });
}

void activate_backward(const Tensor& d_x, const Tensor& d_up, const Tensor& d_y, const Tensor& x, const Tensor& up,
                       Activation f, const Executor& executor) {
  check_known(f);
  check_row_operands({{"the gradient", d_x}, {"the gradient of up", d_up}},
                     {{given(up) ? "gate" : "X", x}, {"up", up}, {"dOut", d_y}});
  const std::array matrices{in_order_of(x, d_x), in_order_of(x, d_up), in_order_of(x, d_y), in_order_of(x, up),
                            in_order_of(x, x)};
  with_arithmetic(x, [&](auto zero) {
    using T = decltype(zero);
    for_row_blocks<T>(matrices, 2, executor, [&](Range /*rows*/, const auto& blocks) {
      const auto& [d_x_rows, d_up_rows, d_y_rows, up_rows, x_rows] = blocks;
      part_kernels<T>().activate_backward(f, d_x_rows, d_up_rows, d_y_rows, x_rows, up_rows);
    });
  });
}

}  // namespace heed::detail
