// Attention as it is written on paper: softmax(Q·Kᵀ/√d)·V. Rows are tokens.
// The library runs this on small problems, compiled for each instruction set. A user's program instantiates it only for
// scalars that have no kernels, such as long double and Eigen::AutoDiffScalar.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <limits>
#include <utility>

namespace heed::detail::formula {

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;
template <class Scalar>
using Column = Eigen::Array<Scalar, Eigen::Dynamic, 1>;

// Eigen's types are part of the name, so the linker keeps each instruction set's copy apart.
template <class Scalar, class Weights = Matrix<Scalar>>
struct Softmax {
  Weights weights;         // n × m: exp(score - maximum) / sum
  Column<Scalar> maximum;  // n
  Column<Scalar> sum;      // n; zero where every score is -inf
};

// The stable softmax of each row. A score of -inf, and any weight below the normal numbers, gives exactly 0.
template <class Scalar>
Softmax<Scalar> softmax(Matrix<Scalar> scores) {
  using Real = typename Eigen::NumTraits<Scalar>::Literal;
  const Real smallest = std::numeric_limits<Real>::min() * Real(1.001);
  Softmax<Scalar> result;

  result.maximum = scores.rowwise().maxCoeff().array().max(Scalar(std::numeric_limits<Real>::lowest()));
  // Eigen's exp(-inf) is not 0 in every version, and subnormal results are slow: stop above them, and cut afterwards.
  auto powers = scores.array();
  for (auto column : powers.colwise()) column = (column - result.maximum).max(Scalar(std::log(smallest)));
  powers = powers.exp();
  result.sum = powers.rowwise().sum();

  const Column<Scalar> divisor = result.sum.max(Scalar(1));  // the largest visible score alone adds 1
  const Column<Scalar> cut = divisor * Scalar(smallest * Real(1.001));
  for (auto column : powers.colwise()) column = (column < cut).select(Scalar(0), column);
  powers.colwise() *= divisor.inverse().eval();

  result.sum = (result.sum < Scalar(Real(0.5))).select(Scalar(0), result.sum);
  result.weights = std::move(scores);
  return result;
}

// Q: n × d, K: m × d, m >= 1. Every option but the scale enters through options.adjust(scores).
template <class Queries, class Keys, class Options>
auto weights(const Queries& Q, const Keys& K, Options& options) {
  using Scalar = typename Queries::Scalar;
  using Real = typename Eigen::NumTraits<Scalar>::Literal;
  using std::sqrt;
  const auto d = static_cast<Real>(Q.cols());

  Matrix<Scalar> scores;
  if (options.has_scale) {
    scores.noalias() = Q * K.transpose() * static_cast<Real>(options.scale);
  } else {
    scores.noalias() = Q * K.transpose() / sqrt(d);
  }
  options.adjust(scores);
  return softmax(std::move(scores));
}

// V: m × v, output: n × v. options.observe(softmax) may read the weights, or drop some of them.
template <class Output, class Queries, class Keys, class Values, class Options>
void attention(Output&& output, const Queries& Q, const Keys& K, const Values& V, Options& options) {
  auto rows = formula::weights(Q, K, options);
  options.observe(rows);
  const auto& weights = rows.weights;
  output.noalias() = weights * V;
}

}  // namespace heed::detail::formula
