// The monotonic network's loss: the probability of a target is summed over all its alignments.
#pragma once

#include "seq2seq/networks/cross_entropy.hpp"
#include "seq2seq/networks/lattice.hpp"
#include "seq2seq/networks/monotonic_layers.hpp"
#include "seq2seq/networks/steps.hpp"

namespace heed::seq2seq::detail {

template <class T>
class MonotonicLoss final : public Loss {
 public:
  MonotonicLoss(const MonotonicLayers<T>& layers, double label_smoothing, Executor executor)
      : layers_(layers),
        q_(label_smoothing, layers.output.outputs()),
        executor_(executor),
        encoder_(layers.source_embedding, layers.encoder, executor) {}

  double run(const Examples& batch, const Dropout& dropout, bool with_gradients) override {
    const ForcedSteps forced(batch);
    const Encoding<T>& encoding = encoder_.forward(forced.sources, dropout);
    keys_.resize(encoding.states.rows, layers_.sizes.attention);
    layers_.key.forward(keys_, encoding.states, executor_);
    read_targets(forced, dropout);

    if (with_gradients) {
      d_keys_.set_zero(keys_.rows, keys_.cols);
      d_queries_.set_zero(queries_.rows, queries_.cols);
    }
    double total = 0;
    for (Range pairs{0, 0}; pairs.end < std::ssize(batch);) {
      pairs = next_pairs(forced, pairs.end);
      total -= score_cells(forced, pairs);
      if (with_gradients) score_cells_backward(forced, pairs);
    }
    if (with_gradients) {
      read_targets_backward(forced, dropout);
      d_encoding_.states.resize(encoding.states.rows, encoding.states.cols);
      d_encoding_.final.set_zero(encoding.final.rows, encoding.final.cols);
      layers_.key.set_gradients(d_keys_, encoding.states, executor_);
      layers_.key.backward(d_encoding_.states, d_keys_, false, executor_);
      encoder_.backward(d_encoding_, dropout);
    }
    return total / static_cast<double>(forced.rows());
  }

  // Where each token was written, given the whole target.
  Alignment alignment(const Example& example) override {
    run({&example}, {}, false);
    Alignment rows(example.target.size());
    for (Index t = 0; t < std::ssize(rows); ++t) {
      for (Index j = 0; j < std::ssize(example.source); ++j) rows[t].push_back(lattice_.at(t, j).write);
    }
    return rows;
  }

 private:
  static constexpr Index kNumbersAtOnce = Index{1} << 17;  // of hidden layers and logits; they then stay in the cache

  MatrixOf<T> tokens(Index source, const MatrixOf<T>& all) const {
    return source_rows(all, encoder_.lengths(), source);
  }
  GruStep<T> gru_step(const Step& step) const {
    return {step.rows(from_input_), step.rows(from_state_), step.rows(previous_)};
  }

  // The query of every row.
  void read_targets(const ForcedSteps& forced, const Dropout& dropout) {
    const Index rows = forced.rows(), size = layers_.sizes.decoder;
    embedded_.resize(rows, layers_.sizes.embedding);
    from_input_.resize(rows, 3 * size);
    from_state_.resize(rows, 3 * size);
    previous_.set_zero(rows, size);
    states_.resize(rows, size);
    queries_.resize(rows, layers_.sizes.attention);

    layers_.target_embedding.forward(embedded_, forced.fed);
    dropout.apply(embedded_, Dropout::kTargetEmbedding);
    layers_.decoder.input.forward(from_input_, embedded_, executor_);
    forced.in_parts_of_sources(executor_, [&](const std::vector<Step>& steps) {
      for (std::size_t t = 0; t < steps.size(); ++t) {
        if (t > 0) copy(steps[t].rows(previous_), steps[t - 1].rows(states_));
        layers_.decoder.state.forward(steps[t].rows(from_state_), steps[t].rows(previous_));
        gru_kernels<T>().gru(gru_step(steps[t]), steps[t].rows(states_));
      }
    });
    dropout.apply(states_, Dropout::kDecoderState);
    layers_.query.forward(queries_, states_, executor_);
  }

  // The states and the embeddings make way for their gradients.
  void read_targets_backward(const ForcedSteps& forced, const Dropout& dropout) {
    layers_.query.set_gradients(d_queries_, states_, executor_);
    layers_.query.backward(states_, d_queries_, false, executor_);
    dropout.apply(states_, Dropout::kDecoderState);
    d_state_.set_zero(std::ssize(forced.sources), states_.cols);
    forced.in_parts_of_sources(executor_, [&](const std::vector<Step>& steps) {
      std::for_each(steps.rbegin(), steps.rend(), [&](const Step& step) {
        gru_kernels<T>().gru_backward(gru_step(step), d_state_.row_block(step.sources), step.rows(states_));
        layers_.decoder.state.backward(d_state_.row_block(step.sources), step.rows(from_state_), true);
      });
    });
    layers_.decoder.state.set_gradients(from_state_, previous_, executor_);
    layers_.decoder.input.set_gradients(from_input_, embedded_, executor_);
    layers_.decoder.input.backward(embedded_, from_input_, false, executor_);
    dropout.apply(embedded_, Dropout::kTargetEmbedding);
    layers_.target_embedding.set_gradients(embedded_, forced.fed);
  }

  // Makes room for the cells of the next few pairs.
  Range next_pairs(const ForcedSteps& forced, Index first) {
    const Index most = kNumbersAtOnce / (keys_.cols + layers_.output.outputs());
    Index cells = 0, end = first;
    while (end < std::ssize(forced.examples) && cells <= most) cells += forced.examples[end++]->lattice_cells();
    for (Buffer<T>* buffer : {&hidden_, &d_hidden_}) buffer->resize(cells, keys_.cols);
    for (Buffer<T>* buffer : {&logits_, &d_logits_}) buffer->resize(cells, layers_.output.outputs());
    log_sums_.resize(cells);
    return {first, end};
  }

  // Calls f(source, row, cells) for each row of those pairs' lattices.
  template <class Function>
  void for_lattice_rows(const ForcedSteps& forced, Range pairs, const Function& f) const {
    Range cells{0, 0};
    for (Index s = pairs.begin; s < pairs.end; ++s) {
      for (Index t = 0; t <= std::ssize(forced.examples[s]->target); ++t) {
        cells = {cells.end, cells.end + encoder_.lengths()[s]};
        f(s, forced.row(s, t), cells);
      }
    }
  }

  // Returns the pairs' log-probability, and sets d_logits_.
  double score_cells(const ForcedSteps& forced, Range pairs) {
    for_lattice_rows(forced, pairs, [&](Index source, Index row, Range cells) {
      layers_.join(hidden_.row_block(cells), queries_.row(row), tokens(source, keys_));
    });
    layers_.output.forward(logits_, hidden_, executor_);
    part_kernels<T>().softmax(d_logits_, logits_, 1, log_sums_.data());
    double total = 0;
    for (Index s = pairs.begin, first = 0; s < pairs.end; first += forced.examples[s++]->lattice_cells()) {
      total += score_pair(*forced.examples[s], first, 1 / static_cast<T>(forced.rows()));
    }
    return total;
  }

  // Each step counts with its smoothed cross-entropy, and its gradient with the share of the paths that take it.
  double score_pair(const Example& pair, Index first_cell, T gain) {
    const Index targets = std::ssize(pair.target), sources = std::ssize(pair.source), tokens = logits_.cols;
    const auto for_cells = [&](const auto& f) {
      for (Index t = 0, cell = first_cell; t <= targets; ++t) {
        for (Index j = 0; j < sources; ++j) f(lattice_.at(t, j), cell++, t < targets ? pair.target[t] : kBoundary);
      }
    };
    lattice_.resize(targets, sources);
    for_cells([&](Lattice::Cell& steps, Index cell, Index token) {
      const T* const logits = logits_.row(cell);
      const double rest = q_.spread * std::reduce(logits, logits + tokens) - log_sums_[cell];
      steps = {q_.peak * logits[token] + rest, q_.peak * logits[kBoundary] + rest};
    });
    const double log_probability = lattice_.sum_paths();
    for_cells([&](const Lattice::Cell& shares, Index cell, Index token) {
      const T write = gain * static_cast<T>(shares.write), move = gain * static_cast<T>(shares.move);
      T* const d = d_logits_.row(cell);
      std::transform(d, d + tokens, d, [&, spread = q_.spread](T p) { return (write + move) * (p - spread); });
      d[token] -= write * q_.peak;
      d[kBoundary] -= move * q_.peak;
    });
    return log_probability;
  }

  void score_cells_backward(const ForcedSteps& forced, Range pairs) {
    if (pairs.begin == 0) layers_.output.set_gradients(d_logits_, hidden_, executor_);
    if (pairs.begin > 0) layers_.output.add_gradients(d_logits_, hidden_, executor_);
    layers_.output.backward(d_hidden_, d_logits_, false, executor_);
    tanh_backward(d_hidden_, hidden_);
    for_lattice_rows(forced, pairs, [&](Index source, Index row, Range cells) {
      add(tokens(source, d_keys_), d_hidden_.row_block(cells));
      for (Index cell = cells.begin; cell < cells.end; ++cell) add(row_of(d_queries_, row), row_of(d_hidden_, cell));
    });
  }

  const MonotonicLayers<T>& layers_;
  Smoothing<T> q_;
  Executor executor_;
  Encoder<T> encoder_;
  Encoding<T> d_encoding_;
  Buffer<T> keys_, d_keys_;                                                                 // in the encoder's layout
  Buffer<T> embedded_, from_input_, from_state_, previous_, states_, queries_, d_queries_;  // in that of ForcedSteps
  Buffer<T> d_state_;                                                                       // a row for each pair
  Buffer<T> hidden_, logits_, d_hidden_, d_logits_;                                         // a row for each cell
  std::vector<T> log_sums_;
  Lattice lattice_;
};

}  // namespace heed::seq2seq::detail
