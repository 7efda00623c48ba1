// What embed, translate and generate share: their flags, and reading lines. docs/transformer.md is their manual.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "heed/transformer.hpp"
#include "tokeniser.hpp"

namespace heed::examples {

enum class Program { kEmbed, kTranslate, kGenerate };

struct ModelFlags {
  std::filesystem::path folder;
  transformer::LoadOptions load;
  transformer::GenerateOptions generate;
  Executor executor;
  std::string prompt;
  std::optional<std::string> system;
  bool chat = false;
};

// Parses the flags, calls `body`, and returns its status. An error is printed after the program's name.
int run_program(Program program, int argc, char** argv, int (*body)(const ModelFlags&));

struct InputLine {
  Index number;
  TokenIds ids;
};

// Reads standard input. Lines that have already arrived are answered together, and none waits for a later one.
// A line that `tokenise` refuses ends the program, after the earlier ones were answered.
void for_batches(const std::function<TokenIds(const std::string& line, Index number)>& tokenise,
                 const std::function<void(const std::vector<InputLine>&)>& answer);

}  // namespace heed::examples
