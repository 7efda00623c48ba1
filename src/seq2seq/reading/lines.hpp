// The first step of reading pairs: from bytes to lines. Also what every later step asks about a text.
#pragma once

#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "heed/pair_files.hpp"
#include "seq2seq/tokens.hpp"

namespace heed::seq2seq::detail {

struct Line {
  std::string text;  // in UTF-8, not blank, and with no white space but blanks and tabs
  Index number = 0;
};

using Warnings = std::vector<std::string>;

inline constexpr std::string_view kBlanks = " \t";
inline constexpr std::size_t kNowhere = std::string_view::npos;

// All of them, because the layout follows from the whole text and a pipe can be read only once.
std::vector<Line> lines_of(std::istream& utf8, const ReadingOptions& options);

// "line 7: "
std::string at_line(Index number);
// In quotes, and shortened if it is long.
std::string excerpt(std::string_view text);

std::string_view trimmed(std::string_view text);
std::vector<std::string_view> words_of(std::string_view text);
Index characters_in(std::string_view text);

// 7, -0.5, 0,5 or 1e-05. A decimal is one that is not written as an integer, and so is never a phone.
bool is_number(std::string_view text);
bool is_decimal(std::string_view text);

}  // namespace heed::seq2seq::detail
