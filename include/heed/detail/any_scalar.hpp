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

template <class Scalar>
class AnyScalarAttention {
 public:
  using Matrix = formula::Matrix<Scalar>;

  // Without values, only weights() may be called.
  AnyScalarAttention(Matrix queries, Matrix keys, const Matrix* values, const Options& options)
      : options_(options), queries_(std::move(queries)), keys_(std::move(keys)), m_(keys_.rows()) {
    const Inputs inputs{tensor_of(queries_), tensor_of(keys_), values != nullptr ? tensor_of(*values) : Tensor{}};
    terms_.resize(queries_.rows(), result_width({inputs.queries, inputs.keys}, options));
    score_terms(inputs, options, tensor_of(terms_));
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
  using Real = typename formula::RealOf<Scalar>::Type;

  using Visible = Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic>;

  struct Head {
    Matrix weights;  // n × m
    Visible visible;
  };

  struct HeadOptions {
    const AnyScalarAttention& call;
    Index head;
    Visible& visible;
    bool has_scale = call.options_.scale.has_value();
    double scale = call.options_.scale.value_or(0);

    static constexpr auto exp = [](const Scalar& x) -> Scalar {
      using std::exp;
      return x < Scalar(std::log(std::numeric_limits<Real>::min())) ? Scalar(0) : Scalar(exp(x));
    };

    void adjust(Matrix& scores) const {
      using std::tanh;
      const Options& options = call.options_;
      const auto cap = static_cast<Real>(options.softcap);
      const Real hidden = -std::numeric_limits<Real>::infinity();
      for (Index i = 0; i < scores.rows(); ++i) {
        for (Index j = 0; j < call.m_; ++j) {
          const auto term = static_cast<Real>(call.terms_(i, head * call.m_ + j));
          if (cap > 0) scores(i, j) = Scalar(tanh(Scalar(scores(i, j) / cap))) * cap;
          visible(i, j) = term != hidden;
          scores(i, j) = visible(i, j) ? Scalar(scores(i, j) + term) : Scalar(hidden);
        }
        if (options.top_keys.value_or(call.m_) < call.m_) keep_top_keys(scores, i);
      }
      const Real sink = options.sinks.empty() ? hidden : Real(options.sinks[static_cast<std::size_t>(head)]);
      scores.col(call.m_).setConstant(Scalar(sink));
    }

    // NaN ranks first, so that it shows.
    void keep_top_keys(Matrix& scores, Index i) const {
      const Scalar infinity(std::numeric_limits<Real>::infinity());
      const auto rank = [&](Index j) { return scores(i, j) < infinity ? scores(i, j) : infinity; };
      std::vector<Index> keys;
      for (Index j = 0; j < call.m_; ++j) keys.push_back(j);
      std::stable_sort(keys.begin(), keys.end(), [&](Index a, Index b) { return rank(b) < rank(a); });
      for (auto key = keys.begin() + *call.options_.top_keys; key != keys.end(); ++key) {
        scores(i, *key) = -infinity;
        visible(i, *key) = false;
      }
    }
  };

  // One score of NaN or +inf makes the sum NaN, and with it the weight of every visible key.
  Head weigh(Index h) const {
    Visible visible(queries_.rows(), m_);
    HeadOptions options{*this, h, visible};
    const formula::Softmax<Scalar> softmax = formula::weights(query_head(h), kv_head(keys_, h), options);
    Matrix weights = softmax.weights.leftCols(m_);
    for (Index i = 0; i < weights.rows(); ++i) {
      if (softmax.sum(i) >= Scalar(0)) continue;
      for (Index j = 0; j < m_; ++j) weights(i, j) = visible(i, j) ? softmax.sum(i) : Scalar(0);
    }
    return {std::move(weights), std::move(visible)};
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
  formula::Matrix<long double> terms_;  // n × (heads·m)
};

}  // namespace heed::detail
