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
