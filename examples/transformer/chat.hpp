#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tokeniser.hpp"

namespace heed::examples {

// A user's turn in ChatML, and the start of the answer. Without `system`, the message that the model's chat template
// spells out comes first, if there is one. Refuses a model that does not use ChatML.
std::string chat_prompt(const std::filesystem::path& folder, const Tokeniser& tokeniser, const std::string& user,
                        std::optional<std::string> system);

}  // namespace heed::examples
