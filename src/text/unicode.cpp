#include "text/unicode.hpp"

#include <algorithm>
#include <cwchar>
#include <locale>

#include "base/errors.hpp"

namespace heed::detail {
namespace {

using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;

constexpr char32_t kByteOrderMark = 0xFEFF;
constexpr std::u32string_view kWhiteSpace =  // Unicode's White_Space property
    U" \t\n\v\f\r\x85\xA0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u2028\u2029\u202F"
    U"\u205F\u3000";

std::u32string decode(std::string_view text) {
  const std::u8string bytes(text.begin(), text.end());
  std::u32string points(bytes.size(), 0);
  std::mbstate_t state{};
  const char8_t* read = nullptr;
  char32_t* written = nullptr;
  std::use_facet<Utf8>(std::locale::classic())
      .in(state, bytes.data(), bytes.data() + bytes.size(), read, points.data(), points.data() + points.size(),
          written);
  points.resize(static_cast<std::size_t>(written - points.data()));
  const auto foreign = [](char32_t point) {
    return point == 0 || (point >= 0xD800 && point <= 0xDFFF);
  };  // as in UTF-16
  require(read == bytes.data() + bytes.size() && std::ranges::none_of(points, foreign),
          "the text is not UTF-8; save it as UTF-8");
  return points;
}

std::string encode(std::u32string_view points) {
  std::u8string bytes(4 * points.size(), 0);
  std::mbstate_t state{};
  const char32_t* read = nullptr;
  char8_t* written = nullptr;
  std::use_facet<Utf8>(std::locale::classic())
      .out(state, points.data(), points.data() + points.size(), read, bytes.data(), bytes.data() + bytes.size(),
           written);
  return {bytes.data(), written};
}

}  // namespace

std::string normalise_spaces(std::string_view text) {
  std::u32string kept;
  for (const char32_t point : decode(text)) {
    if (point == kByteOrderMark) continue;
    if (kWhiteSpace.find(point) == std::u32string_view::npos) {
      kept += point;
    } else if (!kept.empty() && kept.back() != U' ') {
      kept += U' ';
    }
  }
  if (kept.ends_with(U' ')) kept.pop_back();
  return encode(kept);
}

Tokens other_cases(std::string_view token) {
  static const std::locale unicode("C.UTF-8");
  std::u32string lower;
  std::u32string upper;
  for (const char32_t point : decode(token)) {
    lower += static_cast<char32_t>(std::tolower(static_cast<wchar_t>(point), unicode));
    upper += static_cast<char32_t>(std::toupper(static_cast<wchar_t>(point), unicode));
  }
  std::u32string capitalised = lower;
  capitalised.at(0) = upper.at(0);
  return {encode(lower), encode(upper), encode(capitalised)};
}

}  // namespace heed::detail
