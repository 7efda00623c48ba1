// The flags that say how to read a file. They are inline, so that the flag parser is compiled once.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <map>
#include <sstream>
#include <string>

#include "data.hpp"

namespace heed::examples {

inline void add_encoding_flag(CLI::App& command, DataFlags& flags) {
  command.add_option("--encoding", flags.encoding, "Of the input, such as UTF-16 or CP1252 (UTF-8)");
}

inline void add_data_flags(CLI::App& command, DataFlags& flags) {
  using seq2seq::PairFormat;
  static const std::map<std::string, PairFormat> formats = {
      {"pairs", PairFormat::kPairs}, {"dictionary", PairFormat::kDictionary}, {"csv", PairFormat::kCsv}};
  command
      .add_option_function<std::string>(
          "--format", [&](const std::string& name) { flags.format = formats.at(name); },
          "The layout of the data (recognised)")
      ->check(CLI::IsMember(formats));
  command.add_flag_function(
      "--header,!--no-header", [&](std::int64_t count) { flags.header = count > 0; },
      "Whether a row of names stands above the pairs (recognised)");
  command
      .add_option_function<std::string>(
          "--columns",
          [&](const std::string& list) {
            std::istringstream names(list);
            for (std::string name; std::getline(names, name, ',');) flags.columns.push_back(name);
          },
          "The source's and the target's, by number or name, as in 1,3 (recognised)")
      ->type_name("SOURCE,TARGET");
  command.add_option_function<std::string>(
      "--separator",
      [&](const std::string& text) {
        const bool is_tab = text == "tab" || text == "\\t";
        if (!is_tab && text.size() != 1) throw CLI::ValidationError("--separator", "give one ASCII character, or tab");
        flags.separator = is_tab ? '\t' : text.front();
      },
      "The character between cells, or tab (recognised)");
  command.add_option("--skip", flags.skip, "Lines to leave out at the top of the data");
  add_encoding_flag(command, flags);
}

}  // namespace heed::examples
