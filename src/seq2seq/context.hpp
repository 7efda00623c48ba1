// The context that the decoder draws from the encoder at each step, forward and backward.
// Each source is a problem of a few queries and a few keys. So this calls the kernels under heed::attention and
// ScoredKeys directly: checking and planning each call would cost more than its arithmetic.
#pragma once

#include <cmath>

#include "seq2seq/encoder.hpp"

namespace heed::seq2seq::detail {

// The decoder's rows for some consecutive sources at one step: one each in training, and a beam each in a search.
struct Step {
  Index first_row;
  Range sources;
  Index beam = 1;

  template <class T>
  MatrixOf<T> rows(const MatrixOf<T>& all) const {
    return middle_rows(all, first_row, sources.size() * beam);
  }
  template <class T>
  MatrixOf<T> rows_of(Index source, const MatrixOf<T>& all) const {
    return middle_rows(all, first_row + (source - sources.begin) * beam, beam);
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

  // A row is valid as far as its source has tokens.
  const MatrixOf<T>& weights() const { return weights_; }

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
  void forward(const Step& step, const MatrixOf<T>& previous, const MatrixOf<T>& context) const {
    if (score_ == Score::kNone) {
      for (Index i = 0; i < step.rows(context).rows; ++i) {
        copy(row_of(step.rows(context), i), row_of(encoding_->final, step.sources.begin + i / step.beam));
      }
      return;
    }
    if (network_.query) network_.query->forward(step.rows(queries_), step.rows(previous));
    const SmallProducts products;
    for (Index s = step.sources.begin; s < step.sources.end; ++s) {
      const MatrixOf<T> e = scores(step, s, weights_);
      if (network_.v) kernels_.additive_scores(e, step.rows_of(s, queries_), keys(s), network_.v->value().data);
      if (!network_.v) products.set(e, step.rows_of(s, previous), keys(s).transposed());
    }
    for (Index s = step.sources.begin; s < step.sources.end; ++s) {
      kernels_.softmax(scores(step, s, weights_), scores(step, s, weights_), scale_, nullptr);
    }
    for (Index s = step.sources.begin; s < step.sources.end; ++s) {
      products.set(step.rows_of(s, context), scores(step, s, weights_), tokens(s, encoding_->states));
    }
  }

  void start_backward() {
    d_scores_.resize(weights_.rows, weights_.cols);
    d_keys_.set_zero(keys_.rows, keys_.cols);
    d_queries_.set_zero(queries_.rows, queries_.cols);
    d_v_.set_zero(batch(), queries_.cols);
  }

  // Adds to `d`, and to the step's sources' rows of d_previous.
  void backward(const Step& step, const MatrixOf<T>& previous, const MatrixOf<T>& d_context,
                const MatrixOf<T>& d_previous, const Encoding<T>& d) const {
    if (score_ == Score::kNone) return add(d.final.row_block(step.sources), step.rows(d_context));
    const SmallProducts products;
    for (Index s = step.sources.begin; s < step.sources.end; ++s) {
      const MatrixOf<T> d_c = step.rows_of(s, d_context);
      products.set(scores(step, s, d_scores_), d_c, tokens(s, encoding_->states).transposed());
      products.add(tokens(s, d.states), scores(step, s, weights_).transposed(), d_c);
    }
    for (Index s = step.sources.begin; s < step.sources.end; ++s) {
      kernels_.softmax_backward(scores(step, s, d_scores_), scores(step, s, weights_), scale_);
    }
    for (Index s = step.sources.begin; s < step.sources.end; ++s) {
      const MatrixOf<T> d_e = scores(step, s, d_scores_);
      const MatrixOf<T> d_keys = tokens(s, network_.key ? d_keys_ : d.states);
      if (network_.v) {
        kernels_.additive_scores_backward(step.rows_of(s, d_queries_), d_keys, d_v_.row(s), d_e,
                                          step.rows_of(s, queries_), keys(s), network_.v->value().data);
      } else {
        products.add(row_of(d_previous, s), d_e, keys(s));
        products.add(d_keys, d_e.transposed(), step.rows_of(s, previous));
      }
    }
    if (network_.query) network_.query->backward(d_previous.row_block(step.sources), step.rows(d_queries_), true);
  }

  // After the last backward(): sets the gradients of the score's parameters, and adds the keys' to `d`.
  void finish_backward(const MatrixOf<T>& previous, const Encoding<T>& d) const {
    if (network_.v) sum_rows(network_.v->gradient(), d_v_);
    if (network_.query) network_.query->set_gradients(d_queries_, previous, executor_);
    if (network_.key) {
      network_.key->set_gradients(d_keys_, encoding_->states, executor_);
      network_.key->backward(d.states, d_keys_, true, executor_);
    }
  }

 private:
  Index batch() const { return std::ssize(*lengths_); }
  // One source's rows of a matrix in the encoder's layout, without the padding.
  MatrixOf<T> tokens(Index source, const MatrixOf<T>& all) const {
    return {all.row(source), (*lengths_)[source], all.cols, batch() * all.row_step};
  }
  MatrixOf<T> keys(Index source) const { return tokens(source, network_.key ? keys_ : encoding_->states); }
  MatrixOf<T> scores(const Step& step, Index source, const MatrixOf<T>& all) const {
    return step.rows_of(source, all).col_block({0, (*lengths_)[source]});
  }

  const Network<T>& network_;
  const PartKernels<T>& kernels_ = part_kernels<T>();
  Executor executor_;
  Score score_;
  T scale_;
  const Encoding<T>* encoding_ = nullptr;
  const Ids* lengths_ = nullptr;
  Buffer<T> keys_, queries_, weights_;
  Buffer<T> d_keys_, d_queries_, d_scores_, d_v_;
};

}  // namespace heed::seq2seq::detail
