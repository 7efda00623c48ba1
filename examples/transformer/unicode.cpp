#include "unicode.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cstdlib>

#include "input.hpp"

namespace heed::examples {
namespace {

const std::uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const std::uint8_t*>(text.data()); }

std::string pattern_error(int code) {
  std::uint8_t message[256] = {};
  pcre2_get_error_message(code, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

// How many bytes at the start of `bytes`, which begins with no whole character, could still become one.
std::size_t unfinished_length(std::string_view bytes) {
  std::size_t length = std::min<std::size_t>(bytes.size(), 3);
  for (; length > 0; --length) {
    for (const char filler : {'\x80', '\xa0'}) {
      const std::string finished = std::string(bytes.substr(0, length)) + std::string(3, filler);
      std::int32_t code_point = 0;
      if (utf8proc_iterate(bytes_of(finished), 4, &code_point) > 0) return length;
    }
  }
  return 0;
}

}  // namespace

std::u32string code_points(std::string_view text) {
  std::u32string all;
  for (std::ptrdiff_t at = 0; at < std::ssize(text);) {
    std::int32_t code_point = 0;
    const auto length = utf8proc_iterate(bytes_of(text) + at, std::ssize(text) - at, &code_point);
    require(length > 0, "byte ", at + 1, " of the text is not UTF-8. Convert it with iconv -t UTF-8");
    all += static_cast<char32_t>(code_point);
    at += length;
  }
  return all;
}

std::string utf8(char32_t code_point) {
  std::uint8_t bytes[4];
  return {bytes, bytes + utf8proc_encode_char(static_cast<std::int32_t>(code_point), bytes)};
}

Pieces graphemes(std::string_view text) {
  Pieces all;
  std::int32_t previous = 0, state = 0;
  for (const char32_t c : code_points(text)) {
    const auto next = static_cast<std::int32_t>(c);
    if (all.empty() || utf8proc_grapheme_break_stateful(previous, next, &state)) all.emplace_back();
    all.back() += utf8(c);
    previous = next;
  }
  return all;
}

utf8proc_category_t category_of(char32_t code_point) {
  return utf8proc_category(static_cast<std::int32_t>(code_point));
}

std::string normal_form(std::string_view text, bool composed, bool compatible) {
  const int options =
      UTF8PROC_STABLE | (composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) | (compatible ? UTF8PROC_COMPAT : 0);
  std::uint8_t* bytes = nullptr;
  const auto length = utf8proc_map(bytes_of(text), std::ssize(text), &bytes, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<std::uint8_t, decltype(&std::free)> owner(bytes, &std::free);
  if (length < 0) throw std::runtime_error(utf8proc_errmsg(length));
  return {bytes, bytes + length};
}

// The dotted capital I is the one letter whose lower case has two code points.
std::string lower_case(std::string_view text) {
  std::string lower;
  for (const char32_t c : code_points(text)) {
    lower += c == U'\u0130' ? "i\u0307" : utf8(static_cast<char32_t>(utf8proc_tolower(static_cast<std::int32_t>(c))));
  }
  return lower;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; !from.empty() && (at = text.find(from, done)) != std::string::npos;
       done = at + from.size()) {
    result.append(text, done, at - done).append(to);
  }
  return result.append(text, done);
}

std::string take_characters(std::string& bytes, bool last) {
  std::string text;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    std::int32_t code_point = 0;
    const auto length = utf8proc_iterate(bytes_of(rest), std::ssize(rest), &code_point);
    const std::size_t taken = length > 0 ? length : unfinished_length(rest);
    if (length < 0 && taken == rest.size() && !last) break;
    text += length > 0 ? rest.substr(0, taken) : "\uFFFD";
    rest.remove_prefix(std::max<std::size_t>(taken, 1));
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

Pattern::Pattern(std::string_view expression, bool literal) {
  int error = 0;
  std::size_t offset = 0;
  pcre2_code* const code = pcre2_compile(bytes_of(expression), expression.size(),
                                         PCRE2_UTF | (literal ? PCRE2_LITERAL : PCRE2_UCP), &error, &offset, nullptr);
  if (code == nullptr) refuse("the tokeniser's pattern ", expression, " is not valid: ", pattern_error(error));
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
}

std::vector<Pattern::Part> Pattern::parts(std::string_view text) const {
  const auto* const code = static_cast<const pcre2_code*>(code_.get());
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  &pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  std::vector<Part> all;
  std::size_t done = 0;
  while (done < text.size()) {
    const std::uint32_t options = PCRE2_NOTEMPTY | (done > 0 ? PCRE2_NO_UTF_CHECK : 0);  // the first search checks all
    const int status = pcre2_match(code, bytes_of(text), text.size(), done, options, match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) refuse("the tokeniser cannot split the text: ", pattern_error(status));
    const std::size_t* const ends = pcre2_get_ovector_pointer(match.get());
    if (ends[0] > done) all.push_back({text.substr(done, ends[0] - done), false});
    all.push_back({text.substr(ends[0], ends[1] - ends[0]), true});
    done = ends[1];
  }
  if (done < text.size()) all.push_back({text.substr(done), false});
  return all;
}

std::string_view trimmed(std::string_view text, bool start, bool end) {
  static const Pattern spaces(R"(\s+)");
  if (!start && !end) return text;
  const std::vector<Pattern::Part> parts = spaces.parts(text);
  if (start && !text.empty() && parts.front().matched) text.remove_prefix(parts.front().text.size());
  if (end && !text.empty() && parts.back().matched) text.remove_suffix(parts.back().text.size());
  return text;
}

}  // namespace heed::examples
