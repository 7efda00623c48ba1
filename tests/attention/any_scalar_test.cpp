// The formula, instantiated by the user for scalars that have no kernels.
#include <Eigen/Core>
#include <unsupported/Eigen/AutoDiff>

#include "attention/hidden_nan.hpp"
#include "heed/attention.hpp"
#include "support/checks.hpp"
#include "support/eigen.hpp"

namespace heed::test {
namespace {

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

std::vector<Options> some_options() {
  return {{.heads = 2, .kv_heads = 1},
          {.heads = 2,
           .kv_heads = 1,
           .scale = 0.7,
           .causal = true,
           .query_offset = -1,
           .softcap = 2,
           .alibi_slopes = {0.5, 0.25}},
          {.heads = 2, .kv_heads = 1, .key_lengths = {4}, .sinks = {0.5, -1}}};
}

}  // namespace

TEST_CASE("long double keeps its precision") {
  Random random(1);
  const auto Q = normal_matrix<Matrix<long double>>(4, 6, random), K = normal_matrix<Matrix<long double>>(5, 3, random);
  for (const Options& options : some_options()) {
    const Reference wanted = reference(case_of(Q, K, K, options));
    const auto exact = [](const Matrix<long double>& m) {
      return Array({1, 2, 4, m.cols() / 2}).fill([&](Index, Index h, Index i, Index j) {
        return m(i, h * m.cols() / 2 + j);
      });
    };
    constexpr auto kAllowed = static_cast<double>(20 * std::numeric_limits<long double>::epsilon());
    Matrix<long double> output(4, 6);
    attention_into(output, Q, K, K, options);
    CHECK(distance(exact(output), wanted.forward.output) <= kAllowed);
    CHECK(distance(exact(attention_weights(Q, K, options)), wanted.weights) <= kAllowed);
  }
  check_refused([&] { attention(Q, K, K); }, "differ in the width");
  check_refused([&] { attention(K, K, K, {.dropout = 0.5, .dropout_seed = 0}); }, "dropout and score_function need");
}

TEST_CASE("AutoDiffScalar gives the gradients of attention_backward") {
  using Dual = Eigen::AutoDiffScalar<Eigen::VectorXd>;
  Random random(2);
  const auto Q = normal_matrix<Eigen::MatrixXd>(4, 6, random), K = normal_matrix<Eigen::MatrixXd>(5, 3, random);
  const auto V = normal_matrix<Eigen::MatrixXd>(5, 2, random), dOut = normal_matrix<Eigen::MatrixXd>(4, 4, random);
  const auto variables = [](const Eigen::MatrixXd& x, int first) {
    Matrix<Dual> duals(x.rows(), x.cols());
    for (int i = 0; i < x.size(); ++i) duals(i) = Dual(x(i), 49, first + i);
    return duals;
  };
  for (const Options& options : some_options()) {
    const Matrix<Dual> output = attention(variables(Q, 0), variables(K, 24), variables(V, 39), options);
    Eigen::VectorXd found = Eigen::VectorXd::Zero(49), wanted(49);
    for (Index i = 0; i < output.size(); ++i) found += dOut(i) * output(i).derivatives();
    const auto gradients = attention_backward(dOut, Q, K, V, options);
    wanted << gradients.queries.reshaped(), gradients.keys.reshaped(), gradients.values.reshaped();
    CHECK(matrix_distance(found, wanted) <= kDoubleError);
  }
}

TEST_CASE("scalars without kernels hide NaN and show it as the others do") {
  const auto is = [](long double found, double x) { return std::isnan(x) ? std::isnan(found) : found == x; };
  check_hidden_nan([](long double x) { return x; }, is);
  using Dual = Eigen::AutoDiffScalar<Eigen::VectorXd>;
  check_hidden_nan(
      [](double x) { return Dual(x, Eigen::Vector2d(1, x)); },
      [&](const Dual& s, double x) { return is(s.value(), x) && (std::isnan(x) || s.derivatives().allFinite()); });
}

}  // namespace heed::test
