// Between Eigen matrices, with heads side by side, and the reference loop's arrays.
#pragma once

#include <Eigen/Core>

#include "support/reference.hpp"

namespace heed::test {

using RowMatrixXf = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Matrix = Eigen::MatrixXf>
Matrix normal_matrix(Index rows, Index cols, Random& random) {
  Matrix matrix(rows, cols);
  for (Index i = 0; i < matrix.size(); ++i)
    matrix.data()[i] = static_cast<typename Matrix::Scalar>(static_cast<float>(random.normal()));
  return matrix;
}

template <class Matrix>
Array array_of(const Matrix& matrix, Index heads = 1) {
  const Index width = matrix.cols() / heads;
  return Array({1, heads, matrix.rows(), width}).fill([&](Index, Index h, Index i, Index j) {
    return static_cast<double>(matrix(i, h * width + j));
  });
}

template <class A, class B>
double matrix_distance(const A& a, const B& b) {
  return a.rows() == b.rows() ? distance(array_of(a), array_of(b)) : kInf;
}

// The options' mask and bias are not carried over.
template <class Queries, class Keys, class Values>
Case case_of(const Queries& Q, const Keys& K, const Values& V, const Options& options = {}) {
  Case c;
  c.queries = array_of(Q, options.heads);
  c.keys = array_of(K, options.kv_heads.value_or(options.heads));
  c.values = array_of(V, options.kv_heads.value_or(options.heads));
  c.options = options;
  return c;
}

// For unit-normal values, which stay below 5.
inline constexpr double kFloatError = 1e-5, kDoubleError = 5e-14;

}  // namespace heed::test
