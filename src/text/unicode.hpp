// UTF-8 text. Whatever reads it refuses bytes that are not UTF-8.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heed::detail {

using TokenTexts = std::vector<std::string>;

inline bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

// Whether the functions below accept the text.
bool is_utf8(std::string_view text);

// Drops byte-order marks, and makes each white space but the tab a blank.
std::string plain_spaces(std::string_view text);

// Drops byte-order marks and the white space at both ends, and makes each other run of white space one blank.
std::string normalise_spaces(std::string_view text);

// Unicode's normal forms C and D.
std::string composed(std::string_view text);
std::string decomposed(std::string_view text);

// The token in lower case, in upper case, and capitalised.
TokenTexts other_cases(std::string_view token);

}  // namespace heed::detail
