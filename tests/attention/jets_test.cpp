// Attention inside a cost function that Ceres differentiates.
#include <ceres/autodiff_cost_function.h>
#include <doctest/doctest.h>

#include <cmath>

#include "attention/hidden_nan.hpp"
#include "heed/attention.hpp"

namespace heed::test {
namespace {

constexpr int kNumbers = 12;  // four tokens of width 3, and as many residuals

struct SelfAttention {
  Options options;

  template <class T>
  bool operator()(const T* parameters, T* residuals) const {
    const Eigen::Map<const Eigen::Matrix<T, 4, 3>> x(parameters);
    attention_into(Eigen::Map<Eigen::Matrix<T, 4, 3>>(residuals), x, x, x, options);
    return true;
  }
};

}  // namespace

TEST_CASE("Jets give the values of double, and the derivatives of finite differences") {
  using Numbers = Eigen::Matrix<double, kNumbers, 1>;
  const Options all[] = {
      {},
      {.scale = 0.7, .causal = true, .query_offset = -1, .softcap = 2, .alibi_slopes = {0.5}, .sinks = {0.3}},
      {.neighbours = Eigen::Matrix<int, 4, 2>{{1, 2}, {-1, -1}, {0, 0}, {3, 1}},
       .edge_bias = Eigen::VectorXd::LinSpaced(6, -1, 1)},
      {.grid = {.sizes = {2, 2}, .window = {1, 2}}},
      {.top_keys = 2}};
  const Numbers x = Numbers::LinSpaced(1, 30).array().sin();
  for (const Options& options : all) {
    CAPTURE(&options - all);
    const ceres::AutoDiffCostFunction<SelfAttention, kNumbers, kNumbers> cost(new SelfAttention{options});
    const auto evaluate = [&](const Numbers& at, double** jacobians) {
      Numbers residuals;
      const double* const parameters = at.data();
      REQUIRE(cost.Evaluate(&parameters, residuals.data(), jacobians));
      return residuals;
    };
    Eigen::Matrix<double, kNumbers, kNumbers, Eigen::RowMajor> jacobian;
    double* rows = jacobian.data();
    CHECK((evaluate(x, &rows) - evaluate(x, nullptr)).norm() < 1e-14);
    for (int p = 0; p < kNumbers; ++p) {
      const Numbers step = 1e-6 * Numbers::Unit(p);
      CHECK((jacobian.col(p) - (evaluate(x + step, nullptr) - evaluate(x - step, nullptr)) / 2e-6).norm() < 1e-8);
    }
  }
}

TEST_CASE("Jets hide NaN and show it as other scalars do") {
  using Jet = ceres::Jet<double, 2>;
  check_hidden_nan(
      [](double x) { return Jet(x, Eigen::Vector2d(1, x)); },
      [](const Jet& s, double x) { return std::isnan(x) ? std::isnan(s.a) : s.a == x && s.v.allFinite(); });
}

}  // namespace heed::test
