// The arithmetic that trainable layers call from their header templates, so that none runs in the caller's
// floating-point modes. Tensors are all float or all double, and the caller checks their shapes.
#pragma once

#include "heed/detail/export.hpp"
#include "heed/detail/tensor.hpp"
#include "heed/executor.hpp"

namespace heed::detail {

// y = x·weightᵀ + bias, on matrices with any strides. The bias is a contiguous row, or absent, or empty.
HEED_API void linear_forward(const Tensor& y, const Tensor& x, const Tensor& weight, const Tensor& bias,
                             const Executor& executor);

// Sets the three gradients. d_bias is like a bias. A row of x whose d_y is 0 has no influence.
HEED_API void linear_backward(const Tensor& d_x, const Tensor& d_weight, const Tensor& d_bias, const Tensor& d_y,
                              const Tensor& x, const Tensor& weight, const Executor& executor);

// total += part, on matrices.
HEED_API void add_to(const Tensor& total, const Tensor& part);

// total = 1ᵀ·rows, on matrices.
HEED_API void sum_rows(const Tensor& total, const Tensor& rows);

// scores(i, j) = Σₕ v[h] · tanh(queries(i, h) + keys(j, h)), for each batch entry. One head, and contiguous rows.
HEED_API void additive_scores(const Tensor& scores, const Tensor& queries, const Tensor& keys, const Tensor& v,
                              const Executor& executor);

// Adds to d_queries, d_keys and d_v (one row for each batch entry). A pair whose d_scores is 0 is not read.
HEED_API void additive_scores_backward(const Tensor& d_queries, const Tensor& d_keys, const Tensor& d_v,
                                       const Tensor& d_scores, const Tensor& queries, const Tensor& keys,
                                       const Tensor& v, const Executor& executor);

}  // namespace heed::detail
