// These are the steps of run_block() for training, which keep what the gradients need. The block's norms come first.
#pragma once

#include <array>

#include "seq2seq/networks/transformer_layers.hpp"

namespace heed::seq2seq::detail {

// All blocks of a stack read this.
template <class T>
struct TrainingBatch {
  Options self, cross;
  Dropout dropout;
  MatrixOf<T> encoded;  // for cross-attention
};

// All blocks of a stack reuse this memory.
template <class T>
struct BlockGradients {
  Buffer<T> branch, inner, expanded, source;
};

template <class T>
class TrainingBlock {
 public:
  // The block's dropout takes three places from `place` on.
  TrainingBlock(const BlockLayers<T>& layers, const BlockShape& shape, const TrainingBatch<T>& batch, Index place)
      : layers_(layers),
        shape_(shape),
        batch_(batch),
        executor_(batch.self.executor),
        place_(Dropout::kLayers + place) {}

  MatrixOf<T> normalise(SublayerKind kind, const MatrixOf<T>& x) {
    Saved& own = saved_[kind];
    own.x = x;
    own.normed.resize(x.rows, x.cols);
    layers_of(kind).norm.forward(own.normed, x);
    return own.normed;
  }

  MatrixOf<T> expand(SublayerKind kind, const MatrixOf<T>& input) {
    Saved& own = saved_[kind];
    own.expanded.resize(input.rows, layers_of(kind).expand.outputs());
    own.inner.resize(input.rows, layers_of(kind).contract.weight().value().cols);
    layers_of(kind).expand.forward(own.expanded, input, executor_);
    return own.expanded;
  }

  MatrixOf<T> attend(const Projected& x) { return attend(kSelfAttention, x); }

  MatrixOf<T> attend_to_source(const MatrixOf<T>& queries) {
    source_.resize(batch_.encoded.rows, 2 * shape_.key_width());
    layers_.cross_key_value->forward(source_, batch_.encoded, executor_);
    return attend(kCrossAttention, projected_from(queries, source_));
  }

  MatrixOf<T> activate(const MatrixOf<T>& hidden) {
    part_kernels<T>().activate(kFeedForwardActivation, saved_[kFeedForward].inner, hidden, {});
    return saved_[kFeedForward].inner;
  }

  MatrixOf<T> contract_onto(SublayerKind kind, const MatrixOf<T>& inner, const MatrixOf<T>& x) {
    Buffer<T>& y = saved_[kind].y;
    y.resize(x.rows, x.cols);
    layers_of(kind).contract.forward(y, inner, executor_);
    batch_.dropout.apply(y, place_of(kind));
    add(y, x);
    return y;
  }

  // Turns the output's gradient into the input's, and adds to d_encoded.
  void backward(const MatrixOf<T>& d_x, const MatrixOf<T>& d_encoded, BlockGradients<T>& d) const {
    sublayer_backward(kFeedForward, d_x, d, [&] {
      part_kernels<T>().activate_backward(kFeedForwardActivation, d.expanded, {}, d.inner,
                                          saved_[kFeedForward].expanded, {});
    });
    if (shape_.cross_attention) {
      d.source.resize(source_.rows, source_.cols);
      sublayer_backward(kCrossAttention, d_x, d,
                        [&] { attend_backward(kCrossAttention, projected_from(d.expanded, d.source), d.inner); });
      layers_.cross_key_value->set_gradients(d.source, batch_.encoded, executor_);
      layers_.cross_key_value->backward(d_encoded, d.source, true, executor_);
    }
    sublayer_backward(kSelfAttention, d_x, d,
                      [&] { attend_backward(kSelfAttention, projected_from(shape_, d.expanded), d.inner); });
  }

  // For a single sequence, `to` becomes queries × (heads · keys).
  void cross_attention_weights(Buffer<T>& to) const {
    const Projected& x = saved_[kCrossAttention].projected;
    to.resize(x.queries.shape[2], shape_.heads * source_.rows);
    heed::detail::attend({x.queries, x.keys}, {.heads = shape_.heads}, {.weights = as_tensor(to)});
  }

 private:
  struct Saved {
    MatrixOf<T> x;
    Buffer<T> normed, expanded, inner, y;
    Projected projected;
    Buffer<double> maximum, sum;

    Outputs state() const { return {as_tensor(inner), as_tensor(maximum), as_tensor(sum)}; }
  };

  const Sublayer<T>& layers_of(SublayerKind kind) const {
    return kind == kSelfAttention ? layers_.attention : kind == kFeedForward ? layers_.feed_forward : *layers_.cross;
  }
  const Options& options_of(SublayerKind kind) const { return kind == kSelfAttention ? batch_.self : batch_.cross; }
  Index place_of(SublayerKind kind) const {
    return place_ + (kind == kSelfAttention ? 0 : kind == kFeedForward ? 1 : 2);
  }

  MatrixOf<T> attend(SublayerKind kind, const Projected& x) {
    Saved& own = saved_[kind];
    own.projected = x;
    for (Buffer<double>* buffer : {&own.maximum, &own.sum}) buffer->resize(own.inner.rows, shape_.heads);
    attend_projected(shape_.attention(kind == kCrossAttention), x, options_of(kind), own.state());
    return own.inner;
  }

  void attend_backward(SublayerKind kind, const Projected& d, const MatrixOf<T>& d_output) const {
    const Saved& own = saved_[kind];
    differentiate_projected(shape_.attention(kind == kCrossAttention), own.projected, {}, options_of(kind), own.state(),
                            as_tensor(d_output), {{d.queries, d.keys, d.values}});
  }

  // g_backward() makes d.expanded from d.inner.
  template <class Function>
  void sublayer_backward(SublayerKind kind, const MatrixOf<T>& d_x, BlockGradients<T>& d,
                         const Function& g_backward) const {
    const Saved& own = saved_[kind];
    const Sublayer<T>& layers = layers_of(kind);
    d.branch.resize(d_x.rows, d_x.cols);
    d.inner.resize(own.inner.rows, own.inner.cols);
    d.expanded.resize(own.expanded.rows, own.expanded.cols);
    copy(d.branch, d_x);
    batch_.dropout.apply(d.branch, place_of(kind));
    layers.contract.set_gradients(d.branch, own.inner, executor_);
    layers.contract.backward(d.inner, d.branch, false, executor_);
    g_backward();
    layers.expand.set_gradients(d.expanded, own.normed, executor_);
    layers.expand.backward(d.branch, d.expanded, false, executor_);
    layers.norm.backward(d.branch, own.x);
    add(d_x, d.branch);
  }

  const BlockLayers<T>& layers_;
  const BlockShape& shape_;
  const TrainingBatch<T>& batch_;
  Executor executor_;
  Index place_;
  std::array<Saved, 3> saved_;  // by SublayerKind
  Buffer<T> source_;            // cross-attention's keys and values
};

}  // namespace heed::seq2seq::detail
