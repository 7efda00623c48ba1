// The steps of tokenizer.json around its vocabulary. Each function refuses a kind of step that it lacks.
#pragma once

#include <functional>

#include "heed/settings.hpp"
#include "unicode.hpp"

namespace heed::examples {

using Rewrite = std::function<std::string(std::string)>;
// Cuts text into words. `first` says whether it begins the whole input.
using Split = std::function<Pieces(const std::string& text, bool first)>;

Rewrite normaliser_of(const Settings& step);
Split pre_tokeniser_of(const Settings& step);
Rewrite decoder_of(const Settings& step);  // from one token's spelling to its bytes

}  // namespace heed::examples
