#include "text/line_reader.hpp"

#include <istream>
#include <utility>

#include "base/errors.hpp"

namespace heed::detail {

bool LineReader::next(std::string& line) {
  line.clear();
  for (char byte = 0; text_.get(byte);) {
    if (std::exchange(ending_, 0) == '\r' && byte == '\n') continue;
    if (byte == '\n' || byte == '\r') {
      ending_ = byte;
      if (!std::exchange(cut_, false)) return true;
    } else if (!cut_) {
      line += byte;
      cut_ = std::ssize(line) > most_bytes_;
      if (cut_) return true;
    }
  }
  if (text_.bad()) fail("reading failed before the end of the text");
  return !line.empty();
}

bool LineReader::more_has_arrived() const { return text_.rdbuf()->in_avail() > (ending_ == '\r' ? 1 : 0); }

}  // namespace heed::detail
