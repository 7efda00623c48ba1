#include "text/unicode.hpp"

#include <utf8proc.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <new>

#include "base/errors.hpp"

namespace heed::detail {
namespace {

using CodePoint = utf8proc_int32_t;

constexpr CodePoint kByteOrderMark = 0xFEFF;
constexpr CodePoint kSharpS = 0xDF;

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

// Calls visit(code point, its bytes), and stops at what is not UTF-8. A zero byte is not, as it is the mark of UTF-16.
template <class Visit>
bool visit_code_points(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    CodePoint point = static_cast<unsigned char>(text.front());
    const utf8proc_ssize_t length = point < 0x80 ? 1 : utf8proc_iterate(bytes_of(text), std::ssize(text), &point);
    if (length <= 0 || point == 0) return false;
    visit(point, text.substr(0, length));
    text.remove_prefix(length);
  }
  return true;
}

template <class Visit>
void for_each_code_point(std::string_view text, const Visit& visit) {
  require(visit_code_points(text, visit), "the text is not UTF-8; save it as UTF-8");
}

std::string encoded(CodePoint point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(point, bytes.data())};
}

// Unicode's White_Space property.
bool is_white_space(CodePoint point) {
  if (point <= 0x85) return point == ' ' || (point >= '\t' && point <= '\r') || point == 0x85;
  const utf8proc_category_t category = utf8proc_category(point);
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

std::string in_normal_form(std::string_view text, utf8proc_option_t form) {
  bool is_ascii = true;
  for_each_code_point(text, [&](CodePoint point, std::string_view) { is_ascii = is_ascii && point < 0x80; });
  if (is_ascii) return std::string(text);
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(bytes_of(text), std::ssize(text), &bytes, static_cast<utf8proc_option_t>(form | UTF8PROC_STABLE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
  if (length < 0) throw std::bad_alloc();
  return {bytes, bytes + length};
}

}  // namespace

bool is_utf8(std::string_view text) {
  return visit_code_points(text, [](CodePoint, std::string_view) {});
}

std::string plain_spaces(std::string_view text) {
  std::string kept;
  for_each_code_point(text, [&](CodePoint point, std::string_view bytes) {
    if (point != kByteOrderMark) kept += point != '\t' && is_white_space(point) ? " " : bytes;
  });
  return kept;
}

std::string normalise_spaces(std::string_view text) {
  std::string kept;
  for_each_code_point(text, [&](CodePoint point, std::string_view bytes) {
    if (point == kByteOrderMark) return;
    if (!is_white_space(point)) {
      kept += bytes;
    } else if (!kept.empty() && kept.back() != ' ') {
      kept += ' ';
    }
  });
  if (kept.ends_with(' ')) kept.pop_back();
  return kept;
}

std::string composed(std::string_view text) { return in_normal_form(text, UTF8PROC_COMPOSE); }
std::string decomposed(std::string_view text) { return in_normal_form(text, UTF8PROC_DECOMPOSE); }

TokenTexts other_cases(std::string_view token) {
  std::string lower;
  std::string upper;
  std::string capitalised;
  for_each_code_point(token, [&](CodePoint point, std::string_view) {
    const std::string lowered = encoded(utf8proc_tolower(point));
    // Unicode's simple mapping leaves ß as it is, and utf8proc does not.
    const std::string capital = encoded(point == kSharpS ? point : utf8proc_toupper(point));
    capitalised += lower.empty() ? capital : lowered;
    lower += lowered;
    upper += capital;
  });
  return {lower, upper, capitalised};
}

}  // namespace heed::detail
