// The files of pairs that commands read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "heed/pair_files.hpp"

namespace heed::examples {

struct DataFlags : seq2seq::ReadingOptions {};

// The library's messages name fields, as in `format = kCsv`. This makes flags of them: --format csv.
std::string with_flags(std::string_view message);

// Prints the file's warnings on standard error.
std::vector<seq2seq::Pair> read_data(const std::string& path, const DataFlags& flags);

}  // namespace heed::examples
