// Beam search, for a batch of sources at once. A beam of 1 is greedy decoding.
#pragma once

#include <vector>

#include "seq2seq/decoder.hpp"

namespace heed::seq2seq::detail {

// A sequence that the search found. One of kMaxTokens tokens may have been cut short.
struct Path {
  Ids tokens;
  double log_probability = 0;
  std::vector<std::vector<double>> alignment;
  bool cut = false;
};

// At each step the `beam` likeliest continuations of a source's paths are kept. Those that end leave the beam, and the
// search stops when no open path can overtake the `best` likeliest ended ones: probabilities only fall.
class BeamSearch {
 public:
  BeamSearch(const Network<float>& network, const DecodingOptions& options);

  // For each source, which is not empty, up to options.best paths: the likeliest first.
  std::vector<std::vector<Path>> run(const std::vector<const Ids*>& sources);

 private:
  struct Beam {
    std::vector<Path> open;  // path i is in the source's row i of the decoder
    std::vector<Path> ended;
  };
  struct Candidate {
    double log_probability;
    Index row;
    Index token;
  };

  void rank_continuations(const Beam& beam, Index source);
  void extend(Beam& beam, Index source);

  const Network<float>& network_;
  DecodingOptions options_;
  Encoder<float> encoder_;
  Decoder<float> decoder_;
  Ids fed_;
  Buffer<float> logits_, probabilities_;
  std::vector<float> log_sums_;
  std::vector<Candidate> candidates_;
};

}  // namespace heed::seq2seq::detail
