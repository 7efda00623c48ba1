#pragma once

#include <filesystem>
#include <random>
#include <string>

namespace heed::test {

// A scratch folder, which is removed with all that is in it.
class Folder {
 public:
  Folder() { std::filesystem::create_directory(path_); }
  Folder(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  auto files() const { return std::distance(std::filesystem::directory_iterator(path_), {}); }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("heed-" + std::to_string(std::random_device()()));
};

}  // namespace heed::test
