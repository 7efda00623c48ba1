#include "data.hpp"

#include <cctype>
#include <iostream>
#include <utility>

#include "paths.hpp"

namespace heed::examples {

std::string with_flags(std::string_view message) {
  std::string text(message);
  for (const std::string field : {"format", "header", "encoding", "columns", "separator", "skip", "replace"}) {
    for (std::size_t at = 0, end = 0;
         (at = text.find('`' + field)) != text.npos && (end = text.find('`', at + 1)) != text.npos;) {
      std::string value = text.substr(at + 1 + field.size(), end - at - 1 - field.size());
      if (field != "separator")
        std::erase_if(value, [](char letter) { return std::string_view("{}\" ").find(letter) != std::string::npos; });
      value.erase(0, value.find_first_not_of("= "));
      if (field == "format" && value.size() > 1) value = static_cast<char>(std::tolower(value[1])) + value.substr(2);
      const bool is_switch = value.empty() || value == "true" || value == "false";
      text.replace(at, end + 1 - at, (value == "false" ? "--no-" : "--") + field + (is_switch ? "" : ' ' + value));
    }
  }
  return text;
}

std::vector<seq2seq::Pair> read_data(const std::string& path, const DataFlags& flags) {
  seq2seq::PairFile file = seq2seq::read_pair_file(path_of(path), flags);
  for (const std::string& warning : file.warnings)
    std::cerr << "seq2seq: warning: " << path << ": " << with_flags(warning) << '\n';
  return std::move(file.pairs);
}

}  // namespace heed::examples
