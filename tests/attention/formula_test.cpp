// heed/formula.hpp, which is compiled here with no other header of heed's before it.
#undef NDEBUG  // Eigen forbids allocation by an assertion.
#define EIGEN_RUNTIME_NO_MALLOC
#include "heed/formula.hpp"

#include <doctest/doctest.h>

#include <random>
#include <type_traits>
#include <unsupported/Eigen/AutoDiff>

namespace {

namespace formula = heed::formula;
using Eigen::Index, Eigen::MatrixXd;
using VectorRows = std::vector<std::vector<double>>;

MatrixXd random_matrix(Index rows, Index cols, std::mt19937& random) {
  return MatrixXd::NullaryExpr(rows, cols, [&] { return std::uniform_real_distribution(-3.0, 3.0)(random); });
}

MatrixXd by_loops(const MatrixXd& Q, const MatrixXd& K, const MatrixXd& V) {
  MatrixXd output = MatrixXd::Zero(Q.rows(), V.cols());
  for (Index i = 0; i < Q.rows(); ++i) {
    double sum = 0;
    for (Index j = 0; j < K.rows(); ++j) {
      const double weight = std::exp(Q.row(i).dot(K.row(j)) / std::sqrt(static_cast<double>(Q.cols())));
      sum += weight;
      output.row(i) += weight * V.row(j);
    }
    output.row(i) /= sum;
  }
  return output;
}

bool is_near(const MatrixXd& a, const MatrixXd& b, double error = 1e-13) {
  return a.rows() == b.rows() && a.cols() == b.cols() && ((a - b).array().abs() <= error).all();
}

}  // namespace

TEST_CASE("the formula agrees with plain loops") {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    const auto size = [&] { return static_cast<Index>(1 + random() % 20); };
    const Index n = size() - 1, m = size(), d = size(), v = size();
    const MatrixXd Q = random_matrix(n, d, random), K = random_matrix(m, d, random), V = random_matrix(m, v, random);
    CHECK(is_near(formula::attention(Q, K, V), by_loops(Q, K, V)));
    CHECK(is_near(formula::weights(Q, K), by_loops(Q, K, MatrixXd::Identity(m, m))));
  }
}

TEST_CASE("the formula takes arrays, blocks and expressions, and keeps fixed sizes") {
  std::mt19937 random(2);
  const MatrixXd X = random_matrix(4, 6, random);
  CHECK(is_near(formula::attention(X.array() * 2, X.topRows(3), X.transpose().topRows(3).array()),
                by_loops(2 * X, X.topRows(3), X.transpose().topRows(3))));
  const Eigen::Matrix<float, 4, 6> fixed = X.cast<float>();
  Eigen::internal::set_is_malloc_allowed(false);
  const auto output = formula::attention(fixed.row(1), fixed, fixed.leftCols<2>());
  Eigen::internal::set_is_malloc_allowed(true);
  static_assert(std::is_same_v<decltype(output), const Eigen::RowVector2f>);
  CHECK(is_near(output.cast<double>(), by_loops(X.row(1), X, X.leftCols(2)), 1e-5));
}

TEST_CASE("the formula takes any scalar") {
  using Dual = Eigen::AutoDiffScalar<Eigen::VectorXd>;
  Eigen::Matrix<Dual, 1, 1> q;
  q << Dual(0, 1, 0);
  const Eigen::Vector2<Dual> k(Dual(1), Dual(3)), v(Dual(2), Dual(6));
  const Dual output = formula::attention(q, k, v)(0, 0);
  CHECK(std::abs(output.value() - 4) < 1e-15);
  CHECK(std::abs(output.derivatives()(0) - 2) < 1e-15);  // the covariance of k and v

  const Eigen::Matrix<Eigen::half, 2, 2> halves = Eigen::Matrix2d::Identity().cast<Eigen::half>();
  CHECK(is_near(formula::attention(halves, halves, halves).cast<double>(),
                by_loops(MatrixXd::Identity(2, 2), MatrixXd::Identity(2, 2), MatrixXd::Identity(2, 2)), 2e-3));

  const Eigen::Matrix<long double, 2, 2> X{{1, 1}, {0, 0}};
  const long double power = std::exp(-2 / std::sqrt(2.0L));
  CHECK(std::abs(formula::weights(X, X)(0, 1) - power / (1 + power)) < 2 * std::numeric_limits<long double>::epsilon());
}

TEST_CASE("the formula is safe with large scores") {
  CHECK(formula::attention({{1e6}, {-1e6}}, {{1e6}, {2e6}}, {{1}, {5}}) == VectorRows{{5}, {1}});
}

TEST_CASE("the formula takes vectors of rows, and refuses wrong shapes") {
  CHECK(formula::attention({{1, 0}}, {{1, 0}, {1, 0}}, {{2, 4}, {6, 8}}) == VectorRows{{4, 6}});
  CHECK(formula::attention({}, {{1, 0}}, {{2}}).empty());
  CHECK_THROWS_AS(formula::attention({{1, 0}, {1}}, {{1, 0}}, {{2}}), std::invalid_argument);
  CHECK_THROWS_AS(formula::attention({{1}}, {{1}, {2}}, {{2}, {3, 4}}), std::invalid_argument);
  CHECK_THROWS_AS(formula::attention({{1, 0}}, {{1}}, {{2}}), std::invalid_argument);
  CHECK_THROWS_AS(formula::attention({{1}}, {{1}}, {{2}, {3}}), std::invalid_argument);
  CHECK_THROWS_AS(formula::attention({{1}}, {}, {}), std::invalid_argument);
  CHECK_THROWS_AS(formula::attention(VectorRows(1), VectorRows(1), {{2}}), std::invalid_argument);
}
