// The context that the decoder draws from the encoder at each step, forward and backward.
#pragma once

#include <cmath>
#include <numeric>

#include "seq2seq/encoder.hpp"

namespace heed::seq2seq::detail {

// The decoder's rows for some consecutive sources at one step: one each in training, and a beam each in a search.
struct Step {
  Index first_row;
  Index first_source;
  Index sources;
  Index beam = 1;

  template <class T>
  Matrices<T> rows(const Matrices<T>& all) const {
    return all.middle_rows(first_row, sources * beam);
  }
  // The same rows, as one matrix for each source.
  template <class T>
  Matrices<T> by_source(const Matrices<T>& all) const {
    return rows(all).cut(sources);
  }
};

template <class T>
class Context {
 public:
  Context(const Network<T>& network, Executor executor)
      : network_(network),
        executor_(executor),
        score_(network.architecture.score),
        scale_(score_ == Score::kScaledDot ? 1 / std::sqrt(static_cast<T>(network.architecture.decoder)) : 1) {}

  const Matrices<T>& weights() const { return weights_; }

  // Projects the keys, once for all steps, and makes room for `rows` rows.
  void start(const Encoding<T>& encoding, const Ids& lengths, Index rows) {
    encoding_ = &encoding;
    lengths_ = &lengths;
    weights_.resize(rows, encoding.states.rows / batch());
    if (network_.query) queries_.resize(rows, network_.query->outputs());
    if (network_.key) {
      keys_.resize(encoding.states.rows, network_.key->outputs());
      network_.key->forward(keys_, encoding.states, executor_);
    }
  }

  // eₜⱼ = w(sₜ₋₁, hⱼ),  aₜ = softmax(eₜ),  Cₜ = Σ aₜⱼ hⱼ
  void forward(const Step& step, const Matrices<T>& previous, const Matrices<T>& context) const {
    if (score_ == Score::kNone) {
      for (Index i = 0; i < step.sources * step.beam; ++i) {
        copy(step.rows(context).middle_rows(i, 1), encoding_->final.middle_rows(step.first_source + i / step.beam, 1));
      }
      return;
    }
    const Matrices<T> a = step.by_source(weights_);
    score(step, previous, a);
    operations<T>().softmax(a, a, scale_, &(*lengths_)[step.first_source], nullptr);
    operations<T>().multiply(step.by_source(context), a, tokens(step, encoding_->states), false);
  }

  void start_backward() {
    d_scores_.resize(weights_.rows, weights_.columns);
    d_keys_.set_zero(keys_.rows, keys_.columns);
    d_queries_.set_zero(queries_.rows, queries_.columns);
    d_v_.set_zero(batch(), queries_.columns);
  }

  // Adds to `d`, and to d_previous, which has a row for each of the step's sources.
  void backward(const Step& step, const Matrices<T>& previous, const Matrices<T>& d_context,
                const Matrices<T>& d_previous, const Encoding<T>& d) const {
    if (score_ == Score::kNone) return add(d.final.middle_rows(step.first_source, step.sources), step.rows(d_context));
    const Matrices<T> d_c = step.by_source(d_context);
    operations<T>().multiply(tokens(step, d.states), step.by_source(weights_).transposed(), d_c, true);
    operations<T>().multiply(step.by_source(d_scores_), d_c, tokens(step, encoding_->states).transposed(), false);
    softmax_backward(step.rows(d_scores_), step.rows(weights_));
    score_backward(step, previous, d_previous, tokens(step, network_.key ? d_keys_ : d.states));
  }

  // After the last backward(): sets the gradients of the score's parameters, and adds the keys' to `d`.
  void learn(const Matrices<T>& previous, const Encoding<T>& d) const {
    if (network_.v) sum_rows(network_.v->gradient(), d_v_);
    if (network_.query) network_.query->learn(d_queries_, previous, executor_);
    if (network_.key) {
      network_.key->learn(d_keys_, encoding_->states, executor_);
      network_.key->backward(d.states, d_keys_, true, executor_);
    }
  }

 private:
  void score(const Step& step, const Matrices<T>& previous, const Matrices<T>& e) const {
    if (network_.query && network_.v) {
      network_.query->forward(step.rows(queries_), step.rows(previous));
      operations<T>().additive_scores(e, step.by_source(queries_), keys(step), network_.v->value().data);
    } else {
      operations<T>().multiply(e, step.by_source(previous), keys(step).transposed(), false);
    }
  }

  void score_backward(const Step& step, const Matrices<T>& previous, const Matrices<T>& d_previous,
                      const Matrices<T>& d_keys) const {
    const Matrices<T> d_e = step.by_source(d_scores_);
    if (network_.query && network_.v) {
      const Matrices<T> d_v = d_v_.middle_rows(step.first_source, step.sources).cut(step.sources);
      operations<T>().additive_scores_backward(step.by_source(d_queries_), d_keys, d_v, d_e, step.by_source(queries_),
                                               keys(step), network_.v->value().data);
      network_.query->backward(d_previous, step.rows(d_queries_), true);
    } else {
      operations<T>().multiply(d_previous.cut(step.sources), d_e, keys(step), true);
      operations<T>().multiply(d_keys, d_e.transposed(), step.by_source(previous), true);
    }
  }

  // Turns the gradient of the weights a into that of the scores: a ∘ (d - a·d).
  void softmax_backward(const Matrices<T>& d, const Matrices<T>& a) const {
    for (Index i = 0; i < d.rows; ++i) {
      const T mean = std::inner_product(a.row(i), a.row(i) + a.columns, d.row(i), T(0));
      for_each(d.middle_rows(i, 1), a.middle_rows(i, 1), [&](T& to, T weight) { to = scale_ * weight * (to - mean); });
    }
  }

  Index batch() const { return std::ssize(*lengths_); }
  // A matrix in the encoder's layout, as one matrix of tokens for each of the step's sources.
  Matrices<T> tokens(const Step& step, const Matrices<T>& all) const {
    return all.dealt(batch()).middle_matrices(step.first_source, step.sources);
  }
  Matrices<T> keys(const Step& step) const { return tokens(step, network_.key ? keys_ : encoding_->states); }

  const Network<T>& network_;
  Executor executor_;
  Score score_;
  T scale_;
  const Encoding<T>* encoding_ = nullptr;
  const Ids* lengths_ = nullptr;
  Buffer<T> keys_, queries_, weights_;
  Buffer<T> d_keys_, d_queries_, d_scores_, d_v_;
};

}  // namespace heed::seq2seq::detail
