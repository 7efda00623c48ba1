// The one way to refuse bad input: std::invalid_argument, with "heed: " and the parts as its message.
#pragma once

#include <sstream>
#include <stdexcept>

namespace heed::detail {

template <class... Parts>
[[noreturn]] __attribute__((noinline, cold)) void refuse(Parts... parts) {
  std::ostringstream message;
  ((message << "heed: ") << ... << parts);
  throw std::invalid_argument(message.str());
}

}  // namespace heed::detail
