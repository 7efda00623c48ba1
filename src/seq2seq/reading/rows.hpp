// The second step: from lines to rows of cells.
#pragma once

#include "seq2seq/reading/lines.hpp"

namespace heed::seq2seq::detail {

struct Row {
  TokenTexts cells;  // tidy, and some may be empty
  Index line = 0;

  Index filled() const;
  const std::string& operator[](std::size_t column) const;  // empty beyond the last
};
using RowSpan = std::span<const Row>;

// In place of a separator: white space ends the first cell, a dictionary's word, and the second is all the rest.
inline constexpr char kSpaces = 0;

// The one that most lines have, or kSpaces.
char separator_of(std::span<const Line> lines);

// Leaves out comments and empty rows.
std::vector<Row> rows_of(std::vector<Line> lines, char separator, bool is_dictionary, const ReadingOptions& options,
                         Warnings& warnings);

}  // namespace heed::seq2seq::detail
