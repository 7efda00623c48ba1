// The one way to raise an error. A message is "heed: " and its parts.
#pragma once

#include <initializer_list>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/compiler.hpp"
#include "heed/detail/errors.hpp"

namespace heed::detail {

inline constexpr std::string_view kErrorPrefix = "heed: ";

// One part of a message: anything that a stream can print. It is borrowed, and its type is erased, so that a message
// costs little code where it is raised.
class MessagePart {
 public:
  MessagePart(const char* text)
      : value_(text), print_([](std::ostream& to, const void* value) { to << static_cast<const char*>(value); }) {}
  template <class T, std::enable_if_t<!std::is_array_v<T>, int> = 0>
  MessagePart(const T& printable)
      : value_(&printable), print_([](std::ostream& to, const void* value) { to << *static_cast<const T*>(value); }) {}

  void print(std::ostream& to) const { print_(to, value_); }

 private:
  const void* value_;
  void (*print_)(std::ostream& to, const void* value);
};

std::string text_of(std::initializer_list<MessagePart> parts);
[[noreturn]] HEED_COLD void refuse_with(std::initializer_list<MessagePart> parts);

template <class... Parts>
std::string joined(const Parts&... parts) {
  return text_of({parts...});
}

// This is for bad input, and throws std::invalid_argument.
template <class... Parts>
[[noreturn]] HEED_COLD void refuse(Parts... parts) {
  refuse_with({parts...});
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) refuse_with({parts...});
}

// This is for what goes wrong although the input is good, and throws std::runtime_error.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw std::runtime_error(text_of({kErrorPrefix, parts...}));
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
