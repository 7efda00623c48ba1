// The one way to raise an error. A message is "heed: " and its parts.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/compiler.hpp"
#include "heed/detail/errors.hpp"

namespace heed::detail {

inline constexpr std::string_view kErrorPrefix = "heed: ";

template <class... Parts>
std::string joined(const Parts&... parts) {
  std::ostringstream text;
  text.exceptions(std::ios::badbit);  // or it would swallow std::bad_alloc
  (text << ... << parts);
  return text.str();
}

// For bad input: std::invalid_argument.
template <class... Parts>
[[noreturn]] HEED_COLD void refuse(Parts... parts) {
  refuse_because(joined(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) refuse_because(joined(parts...));
}

// For what goes wrong although the input is good: std::runtime_error.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw std::runtime_error(joined(kErrorPrefix, parts...));
}

// Calls `action`, and puts `place()` before the cause of any refusal.
template <class Place, class Action>
auto naming(const Place& place, const Action& action) {
  try {
    return action();
  } catch (const std::invalid_argument& error) {
    std::string_view cause = error.what();
    if (cause.substr(0, kErrorPrefix.size()) == kErrorPrefix) cause.remove_prefix(kErrorPrefix.size());
    refuse(place(), ": ", cause);
  }
}

}  // namespace heed::detail
