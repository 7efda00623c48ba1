#include "seq2seq/reading/heading.hpp"

#include <algorithm>

#include "seq2seq/reading/dictionary.hpp"
#include "seq2seq/reading/names.hpp"

namespace heed::seq2seq::detail {
namespace {

constexpr std::size_t kMostTitles = 20;
constexpr std::size_t kMostRowsCompared = 2000;
constexpr std::size_t kMostPhones = 200;

// How a row compares with those below it. Only columns of phones, of numbers or in another script can tell.
enum class Look { kUnknown, kUnlikePairs, kLikeNames, kLikePairs };

Index latin_letters(std::string_view text) {
  const auto is_letter = [](char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; };
  return is_number(text) ? 0 : std::ranges::count_if(text, is_letter);
}

// In UTF-8, the letters that are not Latin start with these bytes.
bool has_other_script(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte >= 0xC9; });
}

Look look_of(const std::string& cell, std::size_t column, RowSpan below) {
  Symbols symbols;
  for (const Row& row : below) symbols.add(row[column]);
  if (cell.empty() || symbols.texts < 2 || 2 * symbols.texts < std::ssize(below)) return Look::kUnknown;
  const bool has_latin = std::ranges::any_of(symbols.all, latin_letters);
  if (is_number(cell) && std::ranges::all_of(symbols.all, is_number)) return Look::kLikePairs;
  if (symbols.are_phones() && symbols.all.size() <= kMostPhones) {
    const std::vector<std::string_view> words = words_of(cell);
    const Index known = std::ranges::count_if(words, [&](auto word) { return symbols.all.contains(word); });
    if (2 * known > std::ssize(words)) return Look::kLikePairs;
    // Among many rows, being new says enough. Among few, a name must also be longer than any phone.
    const Index longest = symbols.texts >= 50 ? 3 : std::max<Index>(3, symbols.longest);
    const auto is_name = [&](auto word) { return characters_in(word) > longest && !symbols.all.contains(word); };
    if (std::ranges::any_of(words, is_name)) return Look::kLikeNames;
    if (known == 0 && has_latin) return Look::kUnlikePairs;
  }
  const bool has_other_kind =
      std::ranges::any_of(symbols.all, is_number) || std::ranges::any_of(symbols.all, has_other_script);
  const bool is_latin_word = latin_letters(cell) >= 2 && !has_other_script(cell) && (cell[0] < '0' || cell[0] > '9');
  return !has_latin && has_other_kind && is_latin_word ? Look::kLikeNames : Look::kUnknown;
}

Look look_of(const Row& row, RowSpan below) {
  // Dictionaries begin with entries such as <unk> and !SIL, whose phones no word has.
  if (row[0].find_first_of("<[{!+-") == 0 || (!row[0].empty() && row[1].starts_with(row[0]))) return Look::kLikePairs;
  below = below.first(std::min(below.size(), kMostRowsCompared));
  Look strongest = Look::kUnknown;
  for (std::size_t c = 0; c < row.cells.size(); ++c) strongest = std::max(strongest, look_of(row[c], c, below));
  return strongest;
}

// The rows before `first` have one cell each, and so are no pairs.
std::optional<std::size_t> find_header(RowSpan rows, std::size_t first, bool is_promised) {
  const auto titles_end = [&](std::size_t header) {
    return std::find_if(&rows[first], &rows[header], [&](const Row& row) {
      if (row.filled() < 2) return false;
      const Look look = look_of(row, rows.subspan(header + 1));
      return look == Look::kLikePairs || look == Look::kUnknown;
    });
  };
  for (std::size_t i = first; i < std::min(rows.size(), first + kMostTitles); ++i) {
    const Row* const doubted = titles_end(i);
    if (names_in(rows[i], doubted == &rows[i] || rows[i].line > rows[i - 1].line + 1) == Names::kNone) continue;
    if (doubted == &rows[i]) return i;
    if (look_of(*doubted, rows.subspan(i + 1)) == Look::kLikePairs) break;
    if (rows[i].line > rows[i - 1].line + 1 && i < first + 4) return i;
    refuse(at_line(rows[i].line),
           "this looks like a header, but the lines above it could be pairs; give `skip = ", rows[i].line - 1,
           "` if they are titles, or `header = false`");
  }
  for (std::size_t i = std::min(rows.size(), first + 4); i-- > first;) {
    const bool stands_out = rows[i].filled() > 1 && look_of(rows[i], rows.subspan(i + 1)) == Look::kLikeNames;
    if (stands_out && titles_end(i) == &rows[i]) return i;
  }
  return is_promised ? std::optional(first) : std::nullopt;
}

}  // namespace

std::optional<Row> take_heading(std::vector<Row>& rows, std::optional<bool> header, Warnings& warnings) {
  const std::size_t first = std::ranges::find_if(rows, [](const Row& row) { return row.filled() > 1; }) - rows.begin();
  if (first == rows.size() || first > kMostTitles) return {};
  const std::optional<std::size_t> place = header == false ? std::nullopt : find_header(rows, first, header == true);
  if (!place) {
    // With no header, only an empty line tells a title from a pair that lacks its target.
    if (first == 0 || rows[first].line == rows[first - 1].line + 1) return {};
    warnings.push_back(at_line(rows[first - 1].line) + "this was taken for a title, and the pairs start below it");
    rows.erase(rows.begin(), rows.begin() + first);
    return {};
  }
  const Row names = rows[*place];
  if (*place > 0 || (header != true && names_in(names, true) != Names::kCertain)) {
    warnings.push_back(
        at_line(names.line) +
        "this was taken for a header, and the pairs start below it; `header = false` reads it as a pair");
  }
  rows.erase(rows.begin(), rows.begin() + *place);
  std::erase_if(rows, [&](const Row& row) { return row.cells == names.cells; });  // Joined files repeat their header.
  return names;
}

}  // namespace heed::seq2seq::detail
