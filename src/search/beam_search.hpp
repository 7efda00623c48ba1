// Beam search over any model, for a batch of searches at once. A beam of 1 is greedy decoding.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.hpp"

namespace heed::detail {

// The path in `row`, with one more token.
struct Continuation {
  Index row;
  Index token;
};

// A model keeps `beam` rows of state for each search: search s has those from s · beam on. At first each search has one
// empty path, in its first row.
class SearchedModel {
 public:
  virtual ~SearchedModel() = default;

  // The logits of the next token, for every row of these searches. Rows that hold no path may get anything.
  virtual MatrixOf<const float> next_logits(Range searches) = 0;
  // The search's row i is to hold continuations[i]. With none, the search has ended.
  virtual void continue_paths(Index search, std::span<const Continuation> continuations) = 0;
};

struct BeamOptions {
  Index beam = 1;
  Index best = 1;  // paths to return, at most `beam`
  Index end_token = 0;
  Index most_tokens = 0;
};

struct SearchPath {
  std::vector<Index> tokens;  // without the end token
  std::vector<Index> rows;    // the row whose logits gave each token
  double log_probability = 0;
  bool cut = false;  // at most_tokens, before it ended
};

// For each search, up to options.best paths: the likeliest first.
// At each step the `beam` likeliest continuations of a search's paths are kept. Those that end leave the beam, and the
// search stops when no open path can overtake the `best` likeliest ended ones: probabilities only fall.
std::vector<std::vector<SearchPath>> beam_search(SearchedModel& model, Index searches, const BeamOptions& options);

}  // namespace heed::detail
