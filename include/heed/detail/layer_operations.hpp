// The dispatched arithmetic that layers call from their header templates. Tensors are all float or all double, as
// [batch, heads, rows, columns]. The caller checks the shapes, and that no output shares an element with an input.
#pragma once

#include "heed/detail/export.hpp"
#include "heed/detail/tensor.hpp"
#include "heed/executor.hpp"

namespace heed::detail {

// out = a·b, or out += a·b, for each batch entry and head of `out`. Any strides will do: a transposed operand is read
// where it lies, and a stride of 0 repeats one. The bits do not depend on the executor.
HEED_API void multiply(const Tensor& out, const Tensor& a, const Tensor& b, bool accumulate = false,
                       const Executor& executor = {});

// scores(i, j) = Σₕ v[h] · tanh(queries(i, h) + keys(j, h)), for each batch entry. One head, and contiguous rows.
HEED_API void additive_scores(const Tensor& scores, const Tensor& queries, const Tensor& keys, const Tensor& v,
                              const Executor& executor);

// Adds to d_queries, d_keys and d_v (one row for each batch entry). A pair whose d_scores is 0 is not read.
HEED_API void additive_scores_backward(const Tensor& d_queries, const Tensor& d_keys, const Tensor& d_v,
                                       const Tensor& d_scores, const Tensor& queries, const Tensor& keys,
                                       const Tensor& v, const Executor& executor);

}  // namespace heed::detail
