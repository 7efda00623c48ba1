// Scoring predictions against references.
#pragma once

#include <vector>

#include "heed/seq2seq.hpp"
#include "seq2seq/tokens.hpp"

namespace heed::seq2seq::detail {

// The errors of one source. The closest reference is the one with the fewest edits, and the first of those.
Errors errors_of(const Tokens& predicted, const std::vector<Tokens>& references);

}  // namespace heed::seq2seq::detail
