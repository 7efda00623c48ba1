// Hard monotonic attention, as a transducer. The network reads one source token at a time, from left to right. With hⱼ
// the encoder's state there, and sₜ that of a GRU over the t target tokens so far,
//   softmax(output(tanh(query(sₜ) + key(hⱼ))))
// chooses between writing each token and, as number 0, moving on. Moving on from the last token ends the target.
#pragma once

#include "seq2seq/networks/encoder.hpp"

namespace heed::seq2seq::detail {

template <class T>
struct MonotonicLayers {
  MonotonicLayers(Parameters<T>& all, const Architecture& a, TokenCounts tokens)
      : sizes(a),
        source_embedding(all, "source.embedding", tokens.source, a.embedding),
        target_embedding(all, "target.embedding", tokens.target, a.embedding),
        encoder(all, a),
        decoder(all, "decoder", a.embedding, a.decoder),
        query(all, "score.query", a.decoder, a.attention),
        key(all, "score.key", 2 * a.encoder, a.attention, Bias::kWithout),
        output(all, "output", a.attention, tokens.target) {}

  // The hidden layer of one query with each of a source's keys.
  static void join(const MatrixOf<T>& hidden, const T* query, const MatrixOf<T>& keys) {
    for (Index j = 0; j < keys.rows; ++j)
      std::transform(query, query + keys.cols, keys.row(j), hidden.row(j), std::plus());
    gru_kernels<T>().tanh(hidden);
  }

  Architecture sizes;
  Embedding<T> source_embedding;
  Embedding<T> target_embedding;
  EncoderLayers<T> encoder;
  Gru<T> decoder;
  Linear<T> query, key, output;
};

}  // namespace heed::seq2seq::detail
