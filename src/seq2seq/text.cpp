#include "seq2seq/text.hpp"

#include <algorithm>
#include <cwchar>
#include <istream>
#include <locale>
#include <utility>

#include "seq2seq/require.hpp"

namespace heed::seq2seq::detail {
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

bool LineReader::next(std::string& line) {
  line.clear();
  for (char byte = 0; text_.get(byte);) {
    if (std::exchange(ending_, 0) == '\r' && byte == '\n') continue;
    if (byte == '\n' || byte == '\r') {
      ending_ = byte;
      if (!std::exchange(cut_, false)) return true;
    } else if (!cut_) {
      line += byte;
      cut_ = std::ssize(line) > kMaxLineBytes;
      if (cut_) return true;
    }
  }
  if (text_.bad()) throw std::runtime_error("reading failed before the end of the text");
  return !line.empty();
}

bool LineReader::more_has_arrived() const { return text_.rdbuf()->in_avail() > (ending_ == '\r' ? 1 : 0); }

std::string tidy(std::string_view text) {
  require(std::ssize(text) <= kMaxLineBytes, "the text is longer than the limit of ", kMaxLineBytes, " bytes");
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

Tokens split(std::string_view text, Split how) {
  Tokens tokens;
  bool after_word = true;
  for (const char byte : tidy(text)) {
    const bool continues_character = (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
    if (how == Split::kChars ? !continues_character : after_word) tokens.emplace_back();
    after_word = how == Split::kWords && byte == ' ';
    if (!after_word) tokens.back() += byte;
  }
  require(std::ssize(tokens) <= kMaxTokens, "the text has ", tokens.size(), " tokens, and the limit is ", kMaxTokens);
  return tokens;
}

std::string join(const Tokens& tokens, Split how) {
  std::string text;
  for (const std::string& token : tokens) {
    if (how == Split::kWords && !text.empty()) text += ' ';
    text += token;
  }
  return text;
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

}  // namespace heed::seq2seq::detail
