// The network as a model for beam search.
#pragma once

#include <vector>

#include "search/beam_search.hpp"
#include "seq2seq/decoder.hpp"

namespace heed::seq2seq::detail {

class SearchedNetwork final : public SearchedModel {
 public:
  SearchedNetwork(const Network<float>& network, const DecodingOptions& options);

  // For each source, which is not empty, up to options.best paths: the likeliest first.
  std::vector<std::vector<SearchPath>> search(const std::vector<const Ids*>& sources);
  // For a path of the last search: tokens × the source's tokens. Empty unless the options ask for it.
  std::vector<std::vector<double>> alignment(const SearchPath& path) const;

 private:
  MatrixOf<const float> next_logits(Range sources) override;
  void continue_paths(Index source, std::span<const Continuation> continuations) override;

  const Network<float>& network_;
  BeamOptions options_;
  bool aligns_;
  Encoder<float> encoder_;
  Decoder<float> decoder_;
  Ids fed_;
  Buffer<float> logits_;
  std::vector<Buffer<float>> weights_;  // of attention, at each step
};

}  // namespace heed::seq2seq::detail
