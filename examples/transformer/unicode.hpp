// Unicode through utf8proc, and regular expressions through PCRE2. Text is UTF-8.
#pragma once

#include <utf8proc.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace heed::examples {

using Pieces = std::vector<std::string>;

std::u32string code_points(std::string_view text);  // refuses bytes that are not UTF-8
std::string utf8(char32_t code_point);
Pieces graphemes(std::string_view text);
utf8proc_category_t category_of(char32_t code_point);
std::string normal_form(std::string_view text, bool composed, bool compatible);  // NFD, NFC, NFKD or NFKC
std::string lower_case(std::string_view text);
std::string replaced(std::string text, std::string_view from, std::string_view to);

// Removes the whole characters from the start of `bytes`, and returns them with U+FFFD for what is not UTF-8.
// Unless `last`, a character that is not yet complete stays.
std::string take_characters(std::string& bytes, bool last);

class Pattern {
 public:
  explicit Pattern(std::string_view expression, bool literal = false);

  struct Part {
    std::string_view text;
    bool matched;
  };
  // The matches and what lies between them. None is empty.
  std::vector<Part> parts(std::string_view text) const;

 private:
  std::shared_ptr<void> code_;
};

std::string_view trimmed(std::string_view text, bool start, bool end);  // of white space

}  // namespace heed::examples
