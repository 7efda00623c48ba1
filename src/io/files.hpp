// Opening files, and replacing them so that no failure costs the old contents.
#pragma once

#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <string_view>

namespace heed::detail {

// These throw std::runtime_error with the path and the system's reason.
std::ifstream open_to_read(const std::filesystem::path& path);
void check_writable(const std::filesystem::path& path);

// Writes the pieces to a new file beside `path`, waits for the disk, and renames it.
void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> pieces);

}  // namespace heed::detail
