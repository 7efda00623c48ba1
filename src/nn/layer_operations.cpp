#include "heed/detail/layer_operations.hpp"

#include "nn/kernels/layer_kernels.hpp"
#include "nn/row_blocks.hpp"
#include "nn/trainable_linear.hpp"

namespace heed::detail {
namespace {

Matrix unless_empty(const Tensor& tensor) { return element_count(tensor) == 0 ? Matrix{} : matrix_of(tensor); }

template <class T>
MatrixOf<T> entry(const Tensor& tensor, Index batch) {
  return matrix_of(tensor, batch).as<T>();
}

}  // namespace

void linear_forward(const Tensor& y, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    const Executor& executor) {
  TrainableLinear(matrix_of(weight), unless_empty(bias)).forward(matrix_of(y), matrix_of(x), executor);
}

void linear_backward(const Tensor& d_x, const Tensor& d_weight, const Tensor& d_bias, const Tensor& d_y,
                     const Tensor& x, const Tensor& weight, const Executor& executor) {
  linear_parameter_gradients(matrix_of(d_weight), unless_empty(d_bias), matrix_of(d_y), matrix_of(x), executor);
  TrainableLinear(matrix_of(weight), {}).backward(matrix_of(d_x), matrix_of(d_y), false, executor);
}

void add_to(const Tensor& total, const Tensor& part) {
  with_arithmetic(total, [&](auto zero) {
    using T = decltype(zero);
    for_row_blocks<T>(std::array{matrix_of(total), matrix_of(total), matrix_of(part)}, 1, {}, [](Range, const auto& m) {
      for (Index i = 0; i < m[0].rows; ++i) {
        for (Index j = 0; j < m[0].cols; ++j) m[0].row(i)[j] = m[1].row(i)[j] + m[2].row(i)[j];
      }
    });
  });
}

void sum_rows(const Tensor& total, const Tensor& rows) { sum_rows(matrix_of(total), matrix_of(rows)); }

void additive_scores(const Tensor& scores, const Tensor& queries, const Tensor& keys, const Tensor& v,
                     const Executor& executor) {
  with_arithmetic(scores, [&](auto zero) {
    using T = decltype(zero);
    parallel_for(executor, scores.shape[0], [&](Index b) {
      part_kernels<T>().additive_scores(entry<T>(scores, b), entry<T>(queries, b), entry<T>(keys, b),
                                        entry<T>(v, 0).data);
    });
  });
}

void additive_scores_backward(const Tensor& d_queries, const Tensor& d_keys, const Tensor& d_v, const Tensor& d_scores,
                              const Tensor& queries, const Tensor& keys, const Tensor& v, const Executor& executor) {
  with_arithmetic(d_scores, [&](auto zero) {
    using T = decltype(zero);
    parallel_for(executor, d_scores.shape[0], [&](Index b) {
      part_kernels<T>().additive_scores_backward(entry<T>(d_queries, b), entry<T>(d_keys, b), entry<T>(d_v, b).data,
                                                 entry<T>(d_scores, b), entry<T>(queries, b), entry<T>(keys, b),
                                                 entry<T>(v, 0).data);
    });
  });
}

}  // namespace heed::detail
