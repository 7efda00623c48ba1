// Scoring predictions against references.
#pragma once

#include <vector>

#include "heed/seq2seq.hpp"
#include "seq2seq/tokens.hpp"

namespace heed::seq2seq::detail {

// The errors of one source. The closest reference is the one with the fewest edits, and the first of those.
Errors errors_of(const TokenTexts& predicted, const std::vector<TokenTexts>& references);

// On all the pairs, or on a few thousand whole sources of them.
Errors errors_on_sample(const Model& model, const std::vector<Pair>& pairs, const Executor& executor);
bool shows_no_learning(const Errors& errors);

}  // namespace heed::seq2seq::detail
