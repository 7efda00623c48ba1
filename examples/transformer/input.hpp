// Reading a whole file, and refusing bad input.
#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace heed::examples {

std::string joined(const auto&... parts) { return (std::ostringstream() << ... << parts).str(); }

[[noreturn]] void refuse(const auto&... cause) { throw std::invalid_argument(joined(cause...)); }

void require(bool holds, const auto&... cause) {
  if (!holds) refuse(cause...);
}

inline std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  require(file.is_open() && std::filesystem::is_regular_file(path), "cannot read ", path.string());
  return joined(file.rdbuf());
}

}  // namespace heed::examples
