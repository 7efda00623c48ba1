#pragma once

#include <iosfwd>
#include <string>

#include "heed/view.hpp"

namespace heed::detail {

// Lines end in LF, CRLF or CR. A long one is cut one byte past the limit, for the caller to refuse.
class LineReader {
 public:
  LineReader(std::istream& text, Index most_bytes) : text_(text), most_bytes_(most_bytes) {}

  bool next(std::string& line);   // false at the end; throws std::runtime_error if reading fails
  bool more_has_arrived() const;  // whether next() can start without waiting

 private:
  std::istream& text_;
  Index most_bytes_;
  bool cut_ = false;
  char ending_ = 0;  // of the last line
};

}  // namespace heed::detail
