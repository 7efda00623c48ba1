// UTF-8 text to lines and tokens, and back.
#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "heed/seq2seq.hpp"

namespace heed::seq2seq::detail {

using Tokens = std::vector<std::string>;

// Lines end in LF, CRLF or CR. A long one is cut one byte past kMaxLineBytes, for tidy() to refuse.
class LineReader {
 public:
  explicit LineReader(std::istream& text) : text_(text) {}

  bool next(std::string& line);   // false at the end; throws std::runtime_error if reading fails
  bool more_has_arrived() const;  // whether next() can start without waiting

 private:
  std::istream& text_;
  bool cut_ = false;
  char ending_ = 0;  // of the last line
};

// Drops byte-order marks and the white space at both ends, and makes each other run of white space one blank.
// Throws if the text is not UTF-8, or is longer than kMaxLineBytes.
std::string tidy(std::string_view text);

// The tokens of the tidied text. Throws if there are more than kMaxTokens.
Tokens split(std::string_view text, Split how);
std::string join(const Tokens& tokens, Split how);

// The token in lower case, in upper case, and capitalised.
Tokens other_cases(std::string_view token);

}  // namespace heed::seq2seq::detail
