/// @file
/// Attention whose score has parameters, for float and double: Bahdanau's additive score, and Luong's dot and general.
/// Rows are tokens. In a batch, each entry's rows follow those of the one before.
#pragma once

#include <Eigen/Core>
#include <string>
#include <type_traits>
#include <utility>

#include "heed/backward.hpp"
#include "heed/detail/errors.hpp"
#include "heed/detail/layer_operations.hpp"
#include "heed/forward.hpp"
#include "heed/linear.hpp"

namespace heed {
namespace detail {

template <class Dense, class = void>
inline constexpr bool kIsDense = false;
template <class Dense>
inline constexpr bool kIsDense<Dense, std::void_t<decltype(as_matrix(std::declval<const Dense&>()))>> = true;

template <class... Dense>
using IfDense = std::enable_if_t<(kIsDense<Dense> && ...), int>;

// The object as a Matrix. Eigen 3.4's own conversion misreads a reshaped vector, so each function below that takes
// matrices has a second form for other objects.
template <class Matrix, class Dense>
decltype(auto) converted(const Dense& dense) {
  if constexpr (std::is_same_v<Dense, Matrix>) {
    return dense;
  } else {
    return Matrix(as_matrix(dense));
  }
}

}  // namespace detail

/// This scores a query q of width dq against a key k of width dk. It also holds the gradients of such a score.
template <class T>
struct LearnedScore {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  enum class Kind { dot, general, additive };

  /// Returns the score qᵀk.
  static LearnedScore dot() { return {Kind::dot, {}, {}, {}}; }
  /// Returns the score qᵀ·W·k, where W is dq × dk.
  static LearnedScore general(Matrix W) { return {Kind::general, {}, std::move(W), {}}; }
  /// Returns the score vᵀ tanh(Wq·q + Wk·k), where Wq is hidden × dq and Wk is hidden × dk.
  static LearnedScore additive(Matrix Wq, Matrix Wk, Vector v) {
    return {Kind::additive, std::move(Wq), std::move(Wk), std::move(v)};
  }

  template <class Dense, detail::IfDense<Dense> = 0>
  static LearnedScore general(const Dense& W) {
    return general(detail::converted<Matrix>(W));
  }
  template <class Queries, class Keys, detail::IfDense<Queries, Keys> = 0>
  static LearnedScore additive(const Queries& Wq, const Keys& Wk, Vector v) {
    return additive(detail::converted<Matrix>(Wq), detail::converted<Matrix>(Wk), std::move(v));
  }

  /// This lets a score join a ParameterList.
  template <class Visit>
  void for_each_parameter(const Visit& visit) const {
    visit("query_weight", query_weight);
    visit("key_weight", key_weight);
    visit("v", v);
  }

  Kind kind = Kind::dot;
  Matrix query_weight;  ///< Wq
  Matrix key_weight;    ///< Wk, or the general score's W
  Vector v;
};

/// This holds copies of keys, values and a score. It projects the keys once, for all the steps of a decoder. Options
/// may hide keys, as a mask or key_lengths do, but may not split heads or reshape the score.
template <class T>
class ScoredKeys {
 public:
  using Matrix = typename LearnedScore<T>::Matrix;

  struct Gradients {
    Matrix keys, values;
    LearnedScore<T> score;
  };

  /// K is (batch·m) × dk, and V is (batch·m) × dv.
  ScoredKeys(LearnedScore<T> score, Matrix K, Matrix V, Index batch = 1)
      : score_(std::move(score)), keys_(std::move(K)), values_(std::move(V)), batch_(batch) {
    detail::check_gradient_scalars<T>();
    require(batch >= 1 && keys_.rows() % batch == 0,
            "keys is " + shape(keys_) + ", and its rows do not make a batch of " + std::to_string(batch));
    require(
        keys_.cols() > 0 && values_.cols() > 0 && values_.rows() == keys_.rows(),
        "keys is " + shape(keys_) + " and values is " + shape(values_) + ", but they need equal rows and some columns");
    require(is(Kind::dot) || (score_.key_weight.rows() > 0 && score_.key_weight.cols() == keys_.cols()),
            "keys is " + shape(keys_) + ", but the score's key_weight is " + shape(score_.key_weight));
    require(!is(Kind::additive) ||
                (score_.query_weight.rows() == score_.key_weight.rows() && score_.v.size() == score_.key_weight.rows()),
            "the score's query_weight is " + shape(score_.query_weight) + ", key_weight is " +
                shape(score_.key_weight) + " and v is " + shape(score_.v) + ", but they need equal rows");
    projected_ = is(Kind::dot) ? std::move(keys_) : linear(keys_, score_.key_weight);
    d_projected_.setZero(projected_.rows(), projected_.cols());
    d_values_.setZero(values_.rows(), values_.cols());
    d_query_weight_.setZero(score_.query_weight.rows(), score_.query_weight.cols());
    d_v_.setZero(batch, score_.v.size());
  }

  /// Returns softmax(score(Q, K))·V. Q is (batch·n) × dq, and the result is (batch·n) × dv.
  Matrix attention(const Matrix& Q, const Options& options = {}) const {
    const Call call(*this, Q, options);
    Matrix output(Q.rows(), values_.cols());
    attention_into(view(output), call.q, call.k, view(values_), call.options);
    return output;
  }

  /// Returns softmax(score(Q, K)), which is (batch·n) × m.
  Matrix weights(const Matrix& Q, const Options& options = {}) const {
    const Call call(*this, Q, options);
    Matrix result(Q.rows(), values_.rows() / batch_);
    attention_weights_into(view(result), call.q, call.k, call.options);
    return result;
  }

  /// Differentiates one call of attention(). It returns the gradient of Q, and adds the others to gradients().
  Matrix backward(const Matrix& dOut, const Matrix& Q, const Options& options = {}) {
    const Call call(*this, Q, options);
    require(dOut.rows() == Q.rows() && dOut.cols() == values_.cols(),
            "dOut is " + shape(dOut) + ", but queries is " + shape(Q) + " and values is " + shape(values_));
    Matrix d_q(Q.rows(), call.q.shape()[3]);
    Matrix d_k(values_.rows(), call.k.shape()[3]);
    Matrix d_values(values_.rows(), values_.cols());
    Matrix d_scores(call.scores.rows(), call.scores.cols());
    GradientViews<T> to{view(d_q), view(d_k), view(d_values)};
    if (is(Kind::additive)) to.bias = view(d_scores);
    attention_backward_into(to, view(dOut), call.q, call.k, view(values_), call.options);

    add(d_values_, d_values);
    if (!is(Kind::additive)) {
      add(d_projected_, d_k);
      return d_q;
    }
    d_q.setZero(Q.rows(), score_.v.size());
    detail::additive_scores_backward(tensor(d_q), tensor(d_projected_), tensor(d_v_), tensor(d_scores),
                                     tensor(call.projected), tensor(projected_), detail::tensor_of(score_.v),
                                     options.executor);
    auto of_queries = linear_backward(d_q, Q, score_.query_weight, options.executor);
    add(d_query_weight_, of_queries.weight);
    return std::move(of_queries.input);
  }

  /// Returns the sum over every call of backward() so far. The keys' projection is differentiated here, once.
  Gradients gradients() const {
    if (is(Kind::dot)) return {d_projected_, d_values_, LearnedScore<T>::dot()};
    auto of_keys = linear_backward(d_projected_, keys_, score_.key_weight);
    Gradients result{
        std::move(of_keys.input), d_values_, {score_.kind, d_query_weight_, std::move(of_keys.weight), {}}};
    result.score.v.resize(d_v_.cols());
    detail::sum_rows(detail::tensor_of(result.score.v.transpose()), detail::tensor_of(d_v_));
    return result;
  }

  /// These forms take any other dense objects.
  template <class Keys, class Values, detail::IfDense<Keys, Values> = 0>
  ScoredKeys(LearnedScore<T> score, const Keys& K, const Values& V, Index batch = 1)
      : ScoredKeys(std::move(score), detail::converted<Matrix>(K), detail::converted<Matrix>(V), batch) {}
  template <class Queries, detail::IfDense<Queries> = 0>
  Matrix attention(const Queries& Q, const Options& options = {}) const {
    return attention(detail::converted<Matrix>(Q), options);
  }
  template <class Queries, detail::IfDense<Queries> = 0>
  Matrix weights(const Queries& Q, const Options& options = {}) const {
    return weights(detail::converted<Matrix>(Q), options);
  }
  template <class DOut, class Queries, detail::IfDense<DOut, Queries> = 0>
  Matrix backward(const DOut& dOut, const Queries& Q, const Options& options = {}) {
    return backward(detail::converted<Matrix>(dOut), detail::converted<Matrix>(Q), options);
  }

 private:
  using Kind = typename LearnedScore<T>::Kind;

  // The same problem as plain attention with a scale of 1, so that masks and the softmax are heed's own.
  // An additive score enters as the bias, over queries and keys of zeros.
  struct Call {
    Call(const ScoredKeys& self, const Matrix& Q, Options given) : options(std::move(given)) {
      self.check(Q, options);
      options.scale = 1;
      q = self.view(Q);
      k = self.view(self.projected_);
      if (!self.is(Kind::additive)) return;

      projected = linear(Q, self.score_.query_weight, options.executor);
      scores.resize(Q.rows(), k.shape()[2]);
      detail::additive_scores(self.tensor(scores), self.tensor(projected), self.tensor(self.projected_),
                              detail::tensor_of(self.score_.v), options.executor);
      options.bias = self.view(scores);
      q = {&kZero, {self.batch_, 1, q.shape()[2], 1}, {0, 0, 0, 0}};
      k = {&kZero, {self.batch_, 1, k.shape()[2], 1}, {0, 0, 0, 0}};
    }

    static constexpr T kZero = 0;
    Options options;
    View<const T> q, k;
    Matrix projected, scores;
  };

  void check(const Matrix& Q, const Options& options) const {
    const Index width = is(Kind::additive) ? score_.query_weight.cols() : projected_.cols();
    if (Q.cols() != width || Q.rows() % batch_ != 0) {
      require(false, "queries is " + shape(Q) + ", but needs " + std::to_string(width) +
                         " columns, and rows that make a batch of " + std::to_string(batch_));
    }
    using detail::Use;
    if ((detail::options_in_use(options) & (Use::kScale | Use::kReshaping | Use::kScoreFunction | Use::kBias)) != 0) {
      require(false, "a learned score takes no scale, bias, softcap or score_function");
    }
  }

  static void add(Matrix& total, const Matrix& part) {
    detail::add_to(detail::tensor_of(total), detail::tensor_of(part));
  }

  View<T> view(Matrix& rows) const { return {rows.data(), {batch_, 1, rows.rows() / batch_, rows.cols()}}; }
  View<const T> view(const Matrix& rows) const { return {rows.data(), {batch_, 1, rows.rows() / batch_, rows.cols()}}; }
  detail::Tensor tensor(const Matrix& rows) const { return detail::tensor_of(view(rows)); }
  bool is(Kind kind) const { return score_.kind == kind; }

  template <class Dense>
  static std::string shape(const Dense& dense) {
    return std::to_string(dense.rows()) + " × " + std::to_string(dense.cols());
  }
  static void require(bool condition, const std::string& message) {
    if (!condition) detail::refuse_because(message);
  }

  LearnedScore<T> score_;
  Matrix keys_, values_, projected_;
  Index batch_;
  Matrix d_projected_, d_values_, d_query_weight_;
  Matrix d_v_;  // a row for each batch entry, so that threads share none
};

}  // namespace heed
