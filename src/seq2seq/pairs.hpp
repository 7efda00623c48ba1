// Plain pairs: their lines, their tokens, and those that validation holds out.
#pragma once

#include <vector>

#include "heed/seq2seq.hpp"
#include "seq2seq/tokens.hpp"

namespace heed::seq2seq::detail {

// Adds the pair of a line of source<TAB>target, or nothing for a blank one. Throws, naming any other line.
void add_plain_pair(std::string_view line, Index number, std::vector<Pair>& pairs);

// R and some spreadsheets put every cell in quotes. Quotes around only some cells are taken for text.
void remove_quotes_around_all(std::vector<Pair>& pairs);

struct SplitPair {
  TokenTexts source;
  TokenTexts target;
};

// Throws, naming the pair's line, if a side is empty or past a limit.
SplitPair split_pair(const Pair& pair, const Architecture& architecture);

// True for each pair that validation holds out: all those of one source, or none of them. With `groups_forms`, the
// Unicode forms of a text are one source.
std::vector<bool> held_out(const std::vector<Pair>& pairs, double share, bool groups_forms = true);

}  // namespace heed::seq2seq::detail
