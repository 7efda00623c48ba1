#include "search/decoder_paths.hpp"

#include <algorithm>

namespace heed::detail {

DecoderPaths::DecoderPaths(std::vector<DecoderState> sequences, const std::vector<TokenIds>& prompts, Index beam,
                           Index vocabulary)
    : beam_(beam), vocabulary_(vocabulary), rows_(prompts.size() * beam) {
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    rows_[i * beam] = Path{std::move(sequences[i]), prompts[i], std::ssize(prompts[i])};
  }
}

// Only the rows that hold a path are decoded. Their logits then move to their places.
MatrixOf<const float> DecoderPaths::next_logits(Range searches, const Step& step) {
  const Index first = searches.begin * beam_, count = searches.size() * beam_;
  std::vector<Index> places;
  std::vector<DecoderState*> sequences;
  std::vector<TokenIds> unread;
  for (Index place = 0; place < count; ++place) {
    std::optional<Path>& path = rows_[first + place];
    if (!path) continue;
    places.push_back(place);
    sequences.push_back(&path->state);
    unread.emplace_back(path->text.begin() + path->state.size(), path->text.end());
  }
  logits_.resize(count * vocabulary_);
  const Activations logits{logits_.data(), count, vocabulary_, vocabulary_};
  step(logits.row_block({0, std::ssize(places)}), sequences, unread);
  for (Index i = std::ssize(places) - 1; i >= 0 && places[i] != i; --i) {
    std::copy_n(logits.row(i), vocabulary_, logits.row(places[i]));
  }
  return logits;
}

// A path that is continued twice is forked.
void DecoderPaths::continue_paths(Index search, std::span<const Continuation> continuations) {
  std::vector<std::optional<Path>> next(beam_);
  for (std::size_t i = 0; i < continuations.size(); ++i) {
    const auto [row, token] = continuations[i];
    const bool is_needed_again = std::ranges::count(continuations.subspan(i + 1), row, &Continuation::row) > 0;
    next[i] = is_needed_again ? Path(*rows_[row]) : std::move(*rows_[row]);
    next[i]->text.push_back(token);
  }
  std::ranges::move(next, rows_.begin() + search * beam_);
}

}  // namespace heed::detail
