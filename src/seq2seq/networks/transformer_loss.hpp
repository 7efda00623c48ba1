// The Transformer's forward and backward passes, on heed's attention and its gradients. A batch is packed, not padded.
#pragma once

#include "heed/detail/library.hpp"
#include "nn/block.hpp"
#include "seq2seq/networks/cross_entropy.hpp"
#include "seq2seq/networks/transformer_layers.hpp"

namespace heed::seq2seq::detail {

// x + dropout(contract(g(expand(norm(x))))), around a g that the caller computes from expanded() into inner().
template <class T>
class SublayerPass {
 public:
  SublayerPass(const Sublayer<T>& layers, Index place, Executor executor)
      : layers_(layers), place_(Dropout::kLayers + place), executor_(executor) {}

  const MatrixOf<T>& expanded() const { return expanded_; }
  const MatrixOf<T>& inner() const { return inner_; }

  template <class Function>
  const MatrixOf<T>& forward(const MatrixOf<T>& x, const Dropout& dropout, const Function& g) {
    x_ = x;
    for (Buffer<T>* buffer : {&normed_, &y_}) buffer->resize(x.rows, x.cols);
    expanded_.resize(x.rows, layers_.expand.outputs());
    inner_.resize(x.rows, layers_.contract.weight().value().cols);
    layers_.norm.forward(normed_, x);
    layers_.expand.forward(expanded_, normed_, executor_);
    g();
    layers_.contract.forward(y_, inner_, executor_);
    dropout.apply(y_, place_);
    add(y_, x);
    return y_;
  }

  // What all sublayers reuse.
  struct Gradients {
    Buffer<T> branch, inner, expanded;
  };

  // Turns the output's gradient into the input's. g_backward() makes d.expanded from d.inner.
  template <class Function>
  void backward(const MatrixOf<T>& d_x, Gradients& d, const Dropout& dropout, const Function& g_backward) const {
    d.branch.resize(d_x.rows, d_x.cols);
    d.inner.resize(inner_.rows, inner_.cols);
    d.expanded.resize(expanded_.rows, expanded_.cols);
    copy(d.branch, d_x);
    dropout.apply(d.branch, place_);
    layers_.contract.set_gradients(d.branch, inner_, executor_);
    layers_.contract.backward(d.inner, d.branch, false, executor_);
    g_backward();
    layers_.expand.set_gradients(d.expanded, normed_, executor_);
    layers_.expand.backward(d.branch, d.expanded, false, executor_);
    layers_.norm.backward(d.branch, x_);
    add(d_x, d.branch);
  }

 private:
  const Sublayer<T>& layers_;
  Index place_;
  Executor executor_;
  MatrixOf<T> x_;
  Buffer<T> normed_, expanded_, inner_, y_;
};

// One call of attention, with the state that its gradients need. Keys and values stand side by side.
template <class T>
class AttentionPass {
 public:
  void forward(const MatrixOf<T>& output, const MatrixOf<T>& queries, const MatrixOf<T>& keys_values,
               const Options& options) {
    inputs_ = {as_tensor(queries), half(keys_values, 0), half(keys_values, 1)};
    for (Buffer<double>* buffer : {&maximum_, &sum_}) buffer->resize(queries.rows, options.heads);
    state_ = {as_tensor(output), as_tensor(maximum_), as_tensor(sum_)};
    attend(inputs_, options, state_);
  }

  void backward(const MatrixOf<T>& d_queries, const MatrixOf<T>& d_keys_values, const MatrixOf<T>& d_output,
                const Options& options) const {
    differentiate(as_tensor(d_output), inputs_, options, state_,
                  {as_tensor(d_queries), half(d_keys_values, 0), half(d_keys_values, 1)}, SavedFor::kTheseKeys);
  }

  // Of a single sequence: queries × (heads · keys).
  void weights(Buffer<T>& to, Index heads) const {
    to.resize(inputs_.queries.shape[2], heads * inputs_.keys.shape[2]);
    attend({inputs_.queries, inputs_.keys}, {.heads = heads}, {.weights = as_tensor(to)});
  }

 private:
  static Tensor half(const MatrixOf<T>& both, Index i) {
    return as_tensor(middle_columns(both, i * both.cols / 2, both.cols / 2));
  }

  Inputs inputs_;
  Outputs state_;
  Buffer<double> maximum_, sum_;
};

// The encoder or the decoder.
template <class T>
class StackPass {
 public:
  StackPass(const StackLayers<T>& layers, const Architecture& sizes, Executor executor)
      : layers_(layers), width_(sizes.width), embedding_(layers.embedding) {
    for (Options* options : {&self_, &cross_}) {
      options->heads = sizes.heads;
      options->executor = executor;
      options->workspace = &workspace_;
    }
    self_.causal = layers.is_decoder;
    for (const BlockLayers<T>& block : layers.blocks) {
      blocks_.emplace_back(block, 3 * (2 * std::ssize(blocks_) + (layers.is_decoder ? 1 : 0)), executor);
    }
  }

  const MatrixOf<T>& output() const { return output_; }

  // The decoder is given the encoder.
  void forward(const PackedTokens& tokens, const StackPass* encoder, const Dropout& dropout) {
    self_.query_starts = cross_.query_starts = tokens.starts;
    if (encoder) cross_.key_starts = encoder->self_.query_starts;
    for (Buffer<T>* buffer : {&embedded_, &output_}) buffer->resize(std::ssize(tokens.ids), width_);
    embedding_.forward(embedded_, tokens);
    dropout.apply(embedded_, embedding_place());
    x_ = embedded_;
    for (BlockPass& b : blocks_) {
      x_ = b.self.forward(x_, dropout, [&] {
        b.self_attention.forward(b.self.inner(), queries(b.self.expanded()), keys_values(b.self.expanded()), self_);
      });
      if (encoder) {
        b.source.resize(encoder->output_.rows, 2 * width_);
        b.layers.cross_key_value->forward(b.source, encoder->output_, cross_.executor);
        x_ = b.cross->forward(
            x_, dropout, [&] { b.cross_attention.forward(b.cross->inner(), b.cross->expanded(), b.source, cross_); });
      }
      x_ = b.feed_forward.forward(x_, dropout, [&] {
        part_kernels<T>().activate(kFeedForwardActivation, b.feed_forward.inner(), b.feed_forward.expanded(), {});
      });
    }
    layers_.norm.forward(output_, x_);
  }

  // Uses up d_x, the gradient of the output. The decoder adds to d_encoded, that of the encoder's.
  void backward(const MatrixOf<T>& d_x, const PackedTokens& tokens, const StackPass* encoder,
                const MatrixOf<T>& d_encoded, const Dropout& dropout) {
    layers_.norm.backward(d_x, x_);
    std::for_each(blocks_.rbegin(), blocks_.rend(), [&](const BlockPass& b) {
      b.feed_forward.backward(d_x, d_, dropout, [&] {
        part_kernels<T>().activate_backward(kFeedForwardActivation, d_.expanded, {}, d_.inner,
                                            b.feed_forward.expanded(), {});
      });
      if (encoder) {
        d_source_.resize(b.source.rows, b.source.cols);
        b.cross->backward(d_x, d_, dropout,
                          [&] { b.cross_attention.backward(d_.expanded, d_source_, d_.inner, cross_); });
        b.layers.cross_key_value->set_gradients(d_source_, encoder->output_, cross_.executor);
        b.layers.cross_key_value->backward(d_encoded, d_source_, true, cross_.executor);
      }
      b.self.backward(d_x, d_, dropout, [&] {
        b.self_attention.backward(queries(d_.expanded), keys_values(d_.expanded), d_.inner, self_);
      });
    });
    dropout.apply(d_x, embedding_place());
    layers_.embedding.set_gradients(d_x, tokens.ids);
  }

  // Adds up the decoder's cross-attention for a single pair, over all layers and heads.
  void add_cross_attention(Alignment& rows) const {
    Buffer<T> weights;
    for (const BlockPass& block : blocks_) {
      block.cross_attention.weights(weights, cross_.heads);
      for (Index t = 0; t < std::ssize(rows); ++t) {
        for (Index i = 0; i < weights.cols; ++i) rows[t][i % block.source.rows] += weights.row(t)[i];
      }
    }
  }

 private:
  struct BlockPass {
    BlockPass(const BlockLayers<T>& block, Index place, Executor executor)
        : layers(block), self(block.attention, place, executor), feed_forward(block.feed_forward, place + 1, executor) {
      if (block.cross) cross.emplace(*block.cross, place + 2, executor);
    }

    const BlockLayers<T>& layers;
    SublayerPass<T> self, feed_forward;
    std::optional<SublayerPass<T>> cross;
    AttentionPass<T> self_attention, cross_attention;
    Buffer<T> source;  // cross-attention's keys and values
  };

  Index embedding_place() const { return layers_.is_decoder ? Dropout::kTargetEmbedding : Dropout::kSourceEmbedding; }
  MatrixOf<T> queries(const MatrixOf<T>& all) const { return middle_columns(all, 0, width_); }
  MatrixOf<T> keys_values(const MatrixOf<T>& all) const { return middle_columns(all, width_, 2 * width_); }

  const StackLayers<T>& layers_;
  Index width_;
  PositionedEmbedding<T> embedding_;
  Workspace workspace_;
  Options self_, cross_;
  std::deque<BlockPass> blocks_;
  Buffer<T> embedded_, output_, d_source_;
  MatrixOf<T> x_;  // what the last norm reads
  typename SublayerPass<T>::Gradients d_;
};

template <class T>
class TransformerLoss final : public Loss {
 public:
  TransformerLoss(const TransformerLayers<T>& layers, double label_smoothing, Executor executor)
      : encoder_(layers.encoder, layers.sizes, executor),
        decoder_(layers.decoder, layers.sizes, executor),
        output_(layers.output, label_smoothing, executor) {}

  double run(const Examples& batch, const Dropout& dropout, bool with_gradients) override {
    PackedTokens sources, fed;
    Ids expected;
    for (const Example* example : batch) {
      sources.add_source(example->source);
      Ids target = example->target;
      target.push_back(kBoundary);
      expected.insert(expected.end(), target.begin(), target.end());
      std::rotate(target.begin(), target.end() - 1, target.end());
      fed.add(target);
    }
    encoder_.forward(sources, nullptr, dropout);
    decoder_.forward(fed, &encoder_, dropout);
    const double loss = output_.run(decoder_.output(), expected, with_gradients);
    if (!with_gradients) return loss;
    d_encoded_.set_zero(encoder_.output().rows, encoder_.output().cols);
    decoder_.backward(output_.d_features(), fed, &encoder_, d_encoded_, dropout);
    encoder_.backward(d_encoded_, sources, nullptr, {}, dropout);
    return loss;
  }

  // The end mark's share is left out. The least share keeps a row whole where the mark has all the rest.
  Alignment alignment(const Example& example) override {
    constexpr double kLeastShare = 1e-30;
    run({&example}, {}, false);
    Alignment rows(example.target.size(), std::vector(example.source.size() + 1, kLeastShare));
    decoder_.add_cross_attention(rows);
    for (std::vector<double>& row : rows) {
      row.pop_back();
      const double sum = std::reduce(row.begin(), row.end());
      for (double& weight : row) weight /= sum;
    }
    return rows;
  }

 private:
  StackPass<T> encoder_, decoder_;
  CrossEntropy<T> output_;
  Buffer<T> d_encoded_;
};

}  // namespace heed::seq2seq::detail
