// The layers that hold parameters, and dropout. Rows are tokens, and d_x is the gradient of the loss by x.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/safetensors.hpp"
#include "seq2seq/buffer.hpp"
#include "seq2seq/random.hpp"
#include "seq2seq/tokens.hpp"
#include "text/vocabulary.hpp"

namespace heed::seq2seq::detail {

// All parameters in one array, so that the optimiser and the file need not know the layers.
template <class T>
struct Parameters {
  std::vector<TensorPlace> tensors;
  std::vector<T> values;
  std::vector<T> gradients;  // in training only

  Index size() const { return tensors.empty() ? 0 : tensors.back().offset + tensors.back().size; }
};

// One vector or matrix of the parameters. Declaring it allocates no numbers.
template <class T>
class Parameter {
 public:
  Parameter(Parameters<T>& all, const std::string& name, const std::vector<Index>& shape)
      : all_(&all), offset_(all.size()), rows_(shape.size() == 2 ? shape.front() : 1), columns_(shape.back()) {
    all.tensors.push_back({name, shape, offset_, rows_ * columns_});
  }

  Matrices<const T> value() const { return {all_->values.data() + offset_, rows_, columns_, columns_}; }
  Matrices<T> gradient() const { return {all_->gradients.data() + offset_, rows_, columns_, columns_}; }

 private:
  Parameters<T>* all_;
  Index offset_;
  Index rows_;
  Index columns_;
};

// Row i of y is row ids[i] of the table.
template <class T, class U>
void gather(const Matrices<T>& y, const Matrices<U>& table, const Ids& ids) {
  for (Index i = 0; i < y.rows; ++i) copy(y.middle_rows(i, 1), table.middle_rows(ids[i], 1));
}

template <class T>
void gather_backward(const Matrices<T>& d_table, const Matrices<T>& d_y, const Ids& ids) {
  std::fill_n(d_table.data, d_table.rows * d_table.row_step, T(0));
  for (Index i = 0; i < d_y.rows; ++i) add(d_table.middle_rows(ids[i], 1), d_y.middle_rows(i, 1));
}

template <class T>
class Embedding {
 public:
  Embedding(Parameters<T>& all, const std::string& name, Index tokens, Index size)
      : table_(all, name, {tokens, size}) {}

  void forward(const Matrices<T>& y, const Ids& ids) const { gather(y, table_.value(), ids); }
  void learn(const Matrices<T>& d_y, const Ids& ids) const { gather_backward(table_.gradient(), d_y, ids); }

 private:
  Parameter<T> table_;
};

enum class Bias { kWithout, kWith };

// y = x·Wᵀ + b, where W is outputs × inputs.
template <class T>
class Linear {
 public:
  Linear(Parameters<T>& all, const std::string& name, Index inputs, Index outputs, Bias bias = Bias::kWith)
      : weight_(all, name + ".weight", {outputs, inputs}) {
    if (bias == Bias::kWith) bias_.emplace(all, name + ".bias", std::vector{outputs});
  }

  Index outputs() const { return weight_.value().rows; }

  // Call it whenever the parameters have changed.
  void pack(bool for_backward) {
    pack(forward_, weight_.value().transposed());
    if (for_backward) pack(backward_, weight_.value());
  }

  void forward(const Matrices<T>& y, const Matrices<T>& x, Executor executor = {}) const {
    in_parts(executor, y.rows, [&](Index first, Index size) {
      for (Index i = first; bias_ && i < first + size; ++i) copy(y.middle_rows(i, 1), bias_->value());
      operations<T>().multiply_packed(y.middle_rows(first, size), x.middle_rows(first, size), forward_.data,
                                      bias_.has_value());
    });
  }

  // Sets d_x, or adds to it.
  void backward(const Matrices<T>& d_x, const Matrices<T>& d_y, bool accumulate, Executor executor = {}) const {
    in_parts(executor, d_x.rows, [&](Index first, Index size) {
      operations<T>().multiply_packed(d_x.middle_rows(first, size), d_y.middle_rows(first, size), backward_.data,
                                      accumulate);
    });
  }

  // Sets the parameters' gradients from the rows of all time steps at once.
  void learn(const Matrices<T>& d_y, const Matrices<T>& x, Executor executor) const {
    in_parts(executor, d_y.columns, [&](Index first, Index size) {
      const Matrices<T> part = d_y.middle_columns(first, size);
      operations<T>().multiply(weight_.gradient().middle_rows(first, size), part.transposed(), x, false);
    });
    if (bias_) sum_rows(bias_->gradient(), d_y);
  }

 private:
  static void pack(Buffer<T>& packed, const Matrices<const T>& b) {
    packed.resize(1, operations<T>().packed_size(b.rows, b.columns));
    operations<T>().pack(packed.data, b);
  }

  Parameter<T> weight_;
  std::optional<Parameter<T>> bias_;
  Buffer<T> forward_;
  Buffer<T> backward_;
};

// The two products of a gated recurrent unit, as in PyTorch's: each gives the reset, update and new blocks.
template <class T>
struct Gru {
  Gru(Parameters<T>& all, const std::string& name, Index inputs, Index size)
      : input(all, name + ".input", inputs, 3 * size), state(all, name + ".state", size, 3 * size) {}

  Linear<T> input;
  Linear<T> state;
};

// The mask follows from the seed, the step and the place, so the backward pass makes the same call on the gradient.
struct Dropout {
  enum Place : Index { kSourceEmbedding, kTargetEmbedding, kDecoderState, kEncoderStates /* + layer */ };

  double rate = 0;
  std::uint64_t seed = 0;
  Index step = 0;

  template <class T>
  void apply(const Matrices<T>& x, Index place) const {
    if (rate == 0) return;
    operations<T>().dropout(
        x, rate, Random::mix(Random(seed, Random::kDropout, step).bits() + static_cast<std::uint64_t>(place)));
  }
};

}  // namespace heed::seq2seq::detail
