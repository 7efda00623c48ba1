#include "heed/detail/layer_operations.hpp"

#include "kernels/operations.hpp"

namespace heed::detail {
namespace {

// The most rows and columns of a product in one task.
constexpr Index kTaskRows = 384;
constexpr Index kTaskColumns = 512;

// Calls visit with a zero of the tensor's scalar type.
template <class Visit>
void with_scalar(const Tensor& tensor, const Visit& visit) {
  tensor.type == Type::float64 ? visit(0.0) : visit(0.0F);
}

template <class T>
Matrices<T> typed(const Tensor& tensor, Index batch, Index head = 0) {
  const Matrix m = matrix_of(tensor, batch, head);
  return {static_cast<T*>(m.data), m.rows, m.cols, m.row_step, m.col_step};
}

}  // namespace

void multiply(const Tensor& out, const Tensor& a, const Tensor& b, bool accumulate, const Executor& executor) {
  const Index row_parts = divide_up(out.shape[2], kTaskRows);
  const Index column_parts = divide_up(out.shape[3], kTaskColumns);
  const Index parts = row_parts * column_parts;
  with_scalar(out, [&](auto zero) {
    using T = decltype(zero);
    executor.run(out.shape[0] * out.shape[1] * parts, [&](Index task) {
      const Index batch = task / parts / out.shape[1];
      const Index head = task / parts % out.shape[1];
      const Range rows = Range{0, out.shape[2]}.piece(task % parts / column_parts, kTaskRows);
      const Range columns = Range{0, out.shape[3]}.piece(task % column_parts, kTaskColumns);
      operations<T>().multiply(
          typed<T>(out, batch, head).middle_rows(rows.begin, rows.size()).middle_columns(columns.begin, columns.size()),
          typed<T>(a, batch, head).middle_rows(rows.begin, rows.size()),
          typed<T>(b, batch, head).middle_columns(columns.begin, columns.size()), accumulate);
    });
  });
}

void additive_scores(const Tensor& scores, const Tensor& queries, const Tensor& keys, const Tensor& v,
                     const Executor& executor) {
  with_scalar(scores, [&](auto zero) {
    using T = decltype(zero);
    executor.run(scores.shape[0], [&](Index b) {
      operations<T>().additive_scores(typed<T>(scores, b), typed<T>(queries, b), typed<T>(keys, b),
                                      typed<T>(v, 0).data);
    });
  });
}

void additive_scores_backward(const Tensor& d_queries, const Tensor& d_keys, const Tensor& d_v, const Tensor& d_scores,
                              const Tensor& queries, const Tensor& keys, const Tensor& v, const Executor& executor) {
  with_scalar(d_scores, [&](auto zero) {
    using T = decltype(zero);
    executor.run(d_scores.shape[0], [&](Index b) {
      operations<T>().additive_scores_backward(typed<T>(d_queries, b), typed<T>(d_keys, b), typed<T>(d_v, b),
                                               typed<T>(d_scores, b), typed<T>(queries, b), typed<T>(keys, b),
                                               typed<T>(v, 0).data);
    });
  });
}

}  // namespace heed::detail
