// The formula for scalars that have no kernels. The library checks the problem and says what the options add to each
// score; the arithmetic happens here, in the user's scalar.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "heed/detail/eigen.hpp"
#include "heed/detail/library.hpp"
#include "heed/formula.hpp"

namespace heed::detail {

// The plain numbers that a scalar is made of. Eigen names them for its own scalars, but a Jet names itself.
template <class Scalar, class = void>
struct RealOf {
  using Type = typename Eigen::NumTraits<Scalar>::Literal;
};
template <class Scalar>
struct RealOf<Scalar, std::void_t<typename Scalar::Scalar>> : RealOf<typename Scalar::Scalar> {};

template <class Scalar>
class AnyScalarAttention {
 public:
  using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;

  // Without values, only weights() may be called.
  AnyScalarAttention(Matrix queries, Matrix keys, const Matrix* values, const Options& options)
      : options_(options), queries_(std::move(queries)), keys_(std::move(keys)), m_(keys_.rows()) {
    const Inputs inputs{tensor_of(queries_), tensor_of(keys_), values != nullptr ? tensor_of(*values) : Tensor{}};
    terms_.resize(queries_.rows(), result_width({inputs.queries, inputs.keys}, options));
    scoring_ = score_terms(inputs, options, tensor_of(terms_));
    keys_ = with_sink_row(keys_);
    if (values != nullptr) values_ = *values;
  }

  Matrix weights() const {
    Matrix result(queries_.rows(), terms_.cols());
    for (Index h = 0; h < options_.heads; ++h) result.middleCols(h * m_, m_) = weigh(h).weights;
    return result;
  }

  // weights * V, but a hidden value is read as zero, since a weight of 0 would not cancel its NaN.
  Matrix output() const {
    const Index width = kv_head(values_, 0).cols();
    const Matrix zeros = values_.unaryExpr(&zero_like);
    Matrix result = Matrix::Zero(queries_.rows(), options_.heads * width);
    for (Index h = 0; h < options_.heads; ++h) {
      const Head head = weigh(h);
      for (Index i = 0; i < result.rows(); ++i) {
        for (Index j = 0; j < m_; ++j) {
          const auto value = kv_head(head.visible(i, j) ? values_ : zeros, h);
          for (Index c = 0; c < width; ++c) result(i, h * width + c) += head.weights(i, j) * value(j, c);
        }
      }
    }
    return result;
  }

 private:
  using Real = typename RealOf<Scalar>::Type;

  using Visible = Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic>;

  struct Head {
    Matrix weights;  // n × m
    Visible visible;
  };

  struct Math {
    using Real = AnyScalarAttention::Real;
    static Scalar tanh(const Scalar& x) {
      using std::tanh;
      return tanh(x);
    }
  };

  static constexpr Real kInfinity = std::numeric_limits<Real>::infinity(), kSmallest = std::numeric_limits<Real>::min();

  // The last column is the sink's. Hidden keys get -inf.
  Matrix scores_of(Index h, Visible& visible) const {
    const bool has_scale = scoring_.uses(Use::kScale);
    Matrix scores = formula::scores(query_head(h), kv_head(keys_, h), has_scale ? 1 : query_head(h).cols());
    const ScoreRule<Math> rule(scoring_);
    for (Index i = 0; i < scores.rows(); ++i) {
      for (Index j = 0; j < m_; ++j) {
        const auto term = static_cast<Real>(terms_(i, h * m_ + j));
        Scalar score = scores(i, j), unused = score;
        if (has_scale) score = score * static_cast<Real>(scoring_.scale);
        visible(i, j) = term != -kInfinity;
        scores(i, j) = visible(i, j) ? Scalar(rule.reshape(score, unused) + term) : Scalar(-kInfinity);
      }
      if (options_.top_keys.value_or(m_) < m_) keep_top_keys(scores, visible, i);
    }
    const Real sink = options_.sinks.empty() ? -kInfinity : Real(options_.sinks[static_cast<std::size_t>(h)]);
    scores.col(m_).setConstant(Scalar(sink));
    return scores;
  }

  // NaN ranks first, so that it shows.
  void keep_top_keys(Matrix& scores, Visible& visible, Index i) const {
    const auto rank = [&](Index j) { return scores(i, j) < Scalar(kInfinity) ? scores(i, j) : Scalar(kInfinity); };
    std::vector<Index> keys;
    for (Index j = 0; j < m_; ++j) keys.push_back(j);
    std::stable_sort(keys.begin(), keys.end(), [&](Index a, Index b) { return rank(b) < rank(a); });
    for (auto key = keys.begin() + *options_.top_keys; key != keys.end(); ++key) {
      scores(i, *key) = Scalar(-kInfinity);
      visible(i, *key) = false;
    }
  }

  // One score of NaN or +inf makes all weights of its row NaN, and so does a row of nothing but -inf. Those of hidden
  // keys are set to zero afterwards.
  Head weigh(Index h) const {
    Visible visible(queries_.rows(), m_);
    Matrix weights = scores_of(h, visible);
    const auto exp_or_zero = [](const Scalar& x) -> Scalar {
      using std::exp;
      return x < Scalar(std::log(kSmallest)) ? Scalar(0) : Scalar(exp(x));
    };
    formula::softmax(weights, [&](const auto& x) { return x.unaryExpr(exp_or_zero); });
    for (Index i = 0; i < weights.rows(); ++i) {
      for (Index j = 0; j < m_; ++j) {
        if (!visible(i, j) || weights(i, j) < Scalar(kSmallest)) weights(i, j) = Scalar(0);
      }
    }
    return {weights.leftCols(m_), std::move(visible)};
  }

  // Assigning a number to an AutoDiffScalar keeps the length of its derivatives.
  static Scalar zero_like(Scalar x) {
    if constexpr (std::is_assignable_v<Scalar&, Real>) return x = Real(0);
    return Scalar(0);
  }

  // A sink is one more key whose value is zero.
  static Matrix with_sink_row(const Matrix& rows) {
    Matrix result = Matrix::Zero(rows.rows() + 1, rows.cols());
    result.topRows(rows.rows()) = rows;
    return result;
  }

  auto query_head(Index h) const {
    const Index width = queries_.cols() / options_.heads;
    return queries_.middleCols(h * width, width);
  }

  auto kv_head(const Matrix& matrix, Index h) const {
    const Index kv_heads = options_.kv_heads.value_or(options_.heads);
    const Index width = matrix.cols() / kv_heads;
    return matrix.middleCols(h / (options_.heads / kv_heads) * width, width);
  }

  const Options& options_;
  Matrix queries_, keys_, values_;
  Index m_;
  Scoring scoring_;
  Eigen::Matrix<long double, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor> terms_;  // n × (heads·m)
};

}  // namespace heed::detail
