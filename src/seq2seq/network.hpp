// The encoder-decoder's layers. Their names and shapes are the model file's.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "heed/seq2seq.hpp"
#include "seq2seq/layers.hpp"

namespace heed::seq2seq::detail {

// Throws unless the sizes are in range and suit the score.
void check(const Architecture& architecture);

// Layers point into `parameters`, so a network stays where it was made. Fill parameters.values, then call pack().
template <class T>
struct Network {
  Network(const Architecture& a, Index source_tokens, Index target_tokens)
      : architecture(a),
        context_size(2 * a.encoder),
        source_embedding(parameters, "source.embedding", source_tokens, a.embedding),
        target_embedding(parameters, "target.embedding", target_tokens, a.embedding),
        bridge(parameters, "bridge", context_size, a.decoder),
        decoder(parameters, "decoder", a.embedding + context_size, a.decoder),
        output(parameters, "output", a.embedding + context_size + a.decoder, target_tokens) {
    for (Index layer = 0; layer < a.encoder_layers; ++layer) {
      const std::string name = "encoder." + std::to_string(layer);
      const Index inputs = layer == 0 ? a.embedding : context_size;
      encoder.push_back({Gru<T>(parameters, name + ".forward", inputs, a.encoder),
                         Gru<T>(parameters, name + ".backward", inputs, a.encoder)});
    }
    if (a.score == Score::kGeneral) key.emplace(parameters, "score.key", context_size, a.decoder, Bias::kWithout);
    if (a.score == Score::kAdditive) {
      key.emplace(parameters, "score.key", context_size, a.attention, Bias::kWithout);
      query.emplace(parameters, "score.query", a.decoder, a.attention, Bias::kWithout);
      v.emplace(parameters, "score.v", std::vector{a.attention});
    }
  }
  Network(const Network&) = delete;
  Network(Network&&) = delete;
  Network& operator=(const Network&) = delete;
  Network& operator=(Network&&) = delete;
  ~Network() = default;

  // Uniform draws: embeddings have variance 1, weights lie in ±1/√inputs, and biases are 0.
  void initialise(std::uint64_t seed) {
    Random random(seed, Random::kParameters);
    parameters.values.assign(static_cast<std::size_t>(parameters.size()), T(0));
    for (const TensorPlace& tensor : parameters.tensors) {
      if (tensor.name.ends_with(".bias")) continue;
      const double square = tensor.name.ends_with(".embedding") ? 3 : 1 / static_cast<double>(tensor.shape.back());
      std::generate_n(parameters.values.begin() + tensor.offset, tensor.size,
                      [&] { return static_cast<T>(random.uniform(std::sqrt(square))); });
    }
  }

  void pack(bool for_backward, Executor executor = {}) {
    std::vector<Linear<T>*> layers = {&decoder.input, &decoder.state, &bridge, &output};
    if (query) layers.push_back(&*query);
    if (key) layers.push_back(&*key);
    for (auto& directions : encoder) {
      for (Gru<T>& gru : directions) layers.insert(layers.end(), {&gru.input, &gru.state});
    }
    in_parts(executor, std::ssize(layers), [&](Index first, Index size) {
      for (Index i = first; i < first + size; ++i) layers[i]->repack(for_backward);
    });
  }

  Architecture architecture;
  Index context_size;
  Parameters<T> parameters;

  Embedding<T> source_embedding;
  Embedding<T> target_embedding;
  std::vector<std::array<Gru<T>, 2>> encoder;  // for each layer, left to right and right to left
  Linear<T> bridge;                            // s₀ = tanh(bridge(final))
  Gru<T> decoder;                              // f, on [embedding; C]
  Linear<T> output;                            // g, on [embedding; C; s]
  std::optional<Linear<T>> query;              // the additive score's Wq
  std::optional<Linear<T>> key;                // its Wk, or the general score's W
  std::optional<Parameter<T>> v;
};

}  // namespace heed::seq2seq::detail
