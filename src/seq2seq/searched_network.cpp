#include "seq2seq/searched_network.hpp"

namespace heed::seq2seq::detail {

SearchedNetwork::SearchedNetwork(const Network<float>& network, const DecodingOptions& options)
    : network_(network),
      options_{options.beam, options.best, {kBoundary}, kMaxTokens},
      aligns_(options.alignment && network.architecture.score != Score::kNone),
      encoder_(network, {}),
      decoder_(network, {}) {}

std::vector<std::vector<SearchPath>> SearchedNetwork::search(const std::vector<const Ids*>& sources) {
  const Index rows = std::ssize(sources) * options_.beam;
  const Encoding<float>& encoding = encoder_.forward(sources, {});
  decoder_.start(encoding, encoder_.lengths(), rows);
  for (Index row = 0; row < rows; ++row) {
    copy(row_of(decoder_.previous(), row), row_of(decoder_.initial(), row / options_.beam));
  }
  fed_.assign(static_cast<std::size_t>(rows), kBoundary);
  logits_.resize(rows, network_.output.outputs());
  weights_.clear();
  return beam_search(*this, std::ssize(sources), options_);
}

std::vector<std::vector<double>> SearchedNetwork::alignment(const SearchPath& path) const {
  std::vector<std::vector<double>> rows;
  for (Index t = 0; aligns_ && t < std::ssize(path.rows); ++t) {
    const float* const weights = weights_[t].row(path.rows[t]);
    rows.emplace_back(weights, weights + encoder_.lengths()[path.rows[t] / options_.beam]);
  }
  return rows;
}

MatrixOf<const float> SearchedNetwork::next_logits(Range sources) {
  const Step step{sources.begin * options_.beam, sources, options_.beam};
  decoder_.feed(fed_, {});
  decoder_.advance(step);
  decoder_.emit(step.rows(logits_), step.first_row, {});
  if (aligns_) {
    weights_.emplace_back().resize(logits_.rows, decoder_.weights().cols);
    copy(step.rows(weights_.back()), step.rows(decoder_.weights()));
  }
  return step.rows(logits_);
}

void SearchedNetwork::continue_paths(Index source, std::span<const Continuation> continuations) {
  Index row = source * options_.beam;
  for (const Continuation& continuation : continuations) {
    copy(row_of(decoder_.previous(), row), row_of(decoder_.state(), continuation.row));
    fed_[row++] = continuation.token;
  }
}

}  // namespace heed::seq2seq::detail
