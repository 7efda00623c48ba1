// The names that headers give to columns.
#pragma once

#include <optional>

#include "seq2seq/reading/rows.hpp"

namespace heed::seq2seq::detail {

struct Columns {
  std::size_t source = 0, target = 1;
};

// The columns that have the usual names of a source and a target, if just one has each.
std::optional<Columns> named_columns(const Row& header);

// kLikely rests on the names of languages or on a word in a phrase, which a pair could have too.
enum class Names { kNone, kLikely, kCertain };

// Languages count only in a row that may be the first.
Names names_in(const Row& row, bool is_first);

}  // namespace heed::seq2seq::detail
