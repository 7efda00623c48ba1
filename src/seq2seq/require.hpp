// Errors for bad input.
#pragma once

#include <sstream>
#include <stdexcept>

namespace heed::seq2seq::detail {

// Throws std::invalid_argument, with the parts joined as its message, unless the condition holds.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (condition) return;
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

// Calls `action`, and puts `place()` before the message of any std::invalid_argument.
template <class Place, class Action>
auto naming(const Place& place, const Action& action) {
  try {
    return action();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(place() + ": " + error.what());
  }
}

}  // namespace heed::seq2seq::detail
