#include "io/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <string>
#include <system_error>

#include "base/errors.hpp"

namespace heed::detail {
namespace {

[[noreturn]] void cannot(int reason, const std::string& action, const std::filesystem::path& path) {
  throw std::system_error(reason, std::generic_category(), joined(kErrorPrefix, "cannot ", action, " ", path.string()));
}

}  // namespace

std::ifstream open_to_read(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) cannot(EISDIR, "read", path);
  std::ifstream file(path, std::ios::binary);
  if (!file) cannot(errno, "read", path);
  return file;
}

void check_writable(const std::filesystem::path& path) {
  if (path.empty()) cannot(ENOENT, "write", "a file with no name");
  if (std::filesystem::is_directory(path)) cannot(EISDIR, "write", path);
  // Renaming would put a plain file in the place of a device or a pipe.
  if (std::filesystem::is_other(path)) cannot(ENOTSUP, "replace", path);
  if (access((path.parent_path() / ".").c_str(), W_OK) != 0) cannot(errno, "write", path);
}

void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> pieces) {
  check_writable(path);
  const std::string partial = path.string() + ".partial-" + std::to_string(std::random_device()());
  std::FILE* file = std::fopen(partial.c_str(), "wbx");
  if (file == nullptr) cannot(errno, "write", path);
  bool good = true;
  for (const std::string_view piece : pieces)
    good = good && std::fwrite(piece.data(), 1, piece.size(), file) == piece.size();
  good = good && std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  good = std::fclose(file) == 0 && good;
  if (good && std::rename(partial.c_str(), path.c_str()) == 0) return;
  const int reason = errno;
  unlink(partial.c_str());
  cannot(reason, "write", path);
}

}  // namespace heed::detail
