// Attention as an Eigen user writes it by hand. Built twice: with default flags and with -march=native.
#include <Eigen/Core>
#include <cmath>
#include <limits>

#include "call.hpp"
#include "job.hpp"
#include "rows.hpp"

namespace bench {
namespace {

template <typename Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Each step is a statement of its own, because Eigen does not vectorise an exp that is fused with a broadcast.
template <typename Scalar, int kScoreOrder>
void attend(Eigen::Map<Matrix<Scalar>> output, const Eigen::Map<Matrix<Scalar>>& queries,
            const Eigen::Map<Matrix<Scalar>>& keys, const Eigen::Map<Matrix<Scalar>>& values, bool causal) {
  using Column = Eigen::Array<Scalar, Eigen::Dynamic, 1>;
  using Scores = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, kScoreOrder>;
  Scores weights = queries * keys.transpose() / std::sqrt(static_cast<Scalar>(queries.cols()));
  auto future = weights.template triangularView<Eigen::StrictlyUpper>();
  if (causal) future.setConstant(-std::numeric_limits<Scalar>::infinity());
  weights.array().colwise() -= Column(weights.rowwise().maxCoeff());
  weights = weights.array().exp();
  if (causal) future.setZero();  // Eigen 3.4's exp(-inf) is subnormal, and would slow the product many times over
  weights.array().colwise() *= Column(weights.array().rowwise().sum().inverse());
  output.noalias() = weights * values;
}

template <typename Scalar, int kScoreOrder>
void attend_heads(const Call& call) {
  const auto head_of = [](const Tensor& tensor, std::int64_t head) {
    return Eigen::Map<Matrix<Scalar>>(tensor.head<Scalar>(head), tensor.tokens(), tensor.features());
  };
  const std::int64_t group = call.queries.heads() / call.keys.heads();
  for (std::int64_t head = 0; head < call.queries.heads(); ++head) {
    attend<Scalar, kScoreOrder>(head_of(call.output, head), head_of(call.queries, head),
                                head_of(call.keys, head / group), head_of(call.values, head / group), call.causal != 0);
  }
}

Matrix<double> to_matrix(const Rows& rows) {
  Matrix<double> matrix(rows.size(), rows.front().size());
  Eigen::Index next = 0;
  for (const auto& row : rows) matrix.row(next++) = Eigen::RowVectorXd::Map(row.data(), matrix.cols());
  return matrix;
}

template <int kScoreOrder>
Rows adapter(const Rows& queries, const Rows& keys, const Rows& values) {
  const auto map = [](Matrix<double>& matrix) {
    return Matrix<double>::Map(matrix.data(), matrix.rows(), matrix.cols());
  };
  Matrix<double> q = to_matrix(queries);
  Matrix<double> k = to_matrix(keys);
  Matrix<double> v = to_matrix(values);
  Matrix<double> output(q.rows(), v.cols());
  attend<double, kScoreOrder>(map(output), map(q), map(k), map(v), false);
  Rows rows;
  rows.reserve(queries.size());
  for (const auto& row : output.rowwise()) rows.emplace_back(row.data(), row.data() + row.size());
  return rows;
}

template <int kScoreOrder>
Job* heads_job(const Call& call) {
  if (call.queries.element == Element::kDouble) return new Job{[call] { attend_heads<double, kScoreOrder>(call); }};
  return new Job{[call] { attend_heads<float, kScoreOrder>(call); }};
}

}  // namespace

// Dense row-major heads of one batch entry. Which storage order of the scores is faster depends on the shape.
BENCH_EXPORT Job* prepare_views(const Call* call, std::int64_t row_major_scores) {
  return row_major_scores != 0 ? heads_job<Eigen::RowMajor>(*call) : heads_job<Eigen::ColMajor>(*call);
}

BENCH_EXPORT Job* prepare_vectors(const Call* call, std::int64_t row_major_scores) {
  return rows_job(*call, row_major_scores != 0 ? adapter<Eigen::RowMajor> : adapter<Eigen::ColMajor>);
}

}  // namespace bench
