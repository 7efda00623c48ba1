#include "base/errors.hpp"

#include <sstream>

namespace heed::detail {

std::string text_of(std::initializer_list<MessagePart> parts) {
  std::ostringstream text;
  text.exceptions(std::ios::badbit);  // Otherwise it would swallow std::bad_alloc.
  for (const MessagePart& part : parts) part.print(text);
  return text.str();
}

void refuse_with(std::initializer_list<MessagePart> parts) { refuse_because(text_of(parts)); }

void refuse_because(std::string_view cause) { throw std::invalid_argument(std::string(kErrorPrefix).append(cause)); }

}  // namespace heed::detail
