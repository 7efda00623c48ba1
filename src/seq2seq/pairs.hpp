// Pairs of texts as tokens.
#pragma once

#include <vector>

#include "heed/seq2seq.hpp"
#include "seq2seq/tokens.hpp"

namespace heed::seq2seq::detail {

struct SplitPair {
  Tokens source;
  Tokens target;
};

// Throws, naming the pair's line, if a side is empty or past a limit.
SplitPair split_pair(const Pair& pair, const Architecture& architecture);

// True for each pair that validation holds out: all those of one source, or none of them.
std::vector<bool> held_out(const std::vector<Pair>& pairs, double share);

}  // namespace heed::seq2seq::detail
