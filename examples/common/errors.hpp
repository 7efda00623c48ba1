#pragma once

#include <exception>
#include <string_view>

namespace heed::examples {

// The message without the library's name, for a program that puts its own name first.
inline std::string_view cause_of(const std::exception& error) {
  constexpr std::string_view kLibrary = "heed: ";
  const std::string_view message = error.what();
  return message.starts_with(kLibrary) ? message.substr(kLibrary.size()) : message;
}

}  // namespace heed::examples
