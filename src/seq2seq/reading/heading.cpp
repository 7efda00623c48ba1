#include "seq2seq/reading/heading.hpp"

#include <algorithm>
#include <unordered_set>

#include "seq2seq/reading/dictionary.hpp"

namespace heed::seq2seq::detail {
namespace {

constexpr std::size_t kMostTitles = 20;
constexpr std::size_t kMostRowsCompared = 2000;
constexpr std::size_t kMostWordsInName = 3;

// Names that go together. Beside "word" and "pronunciation", "source" says where an entry came from.
constexpr std::pair<std::string_view, std::string_view> kSourcesAndTargets[] = {
    {"source sources src", "target targets tgt trg"},
    {"input inputs", "output outputs"},
    {"word words headword spelling grapheme graphemes orthography term entry text abbreviation",
     "pronunciation pronunciations pron phone phones phoneme phonemes phonetic phonetics ipa arpabet sampa "
     "transcription transliteration translation expansion"}};

// Languages and scripts, which may name either column.
constexpr std::string_view kLanguages =
    "afrikaans albanian amharic arabic armenian azerbaijani basque belarusian bengali bosnian bulgarian burmese "
    "cantonese catalan chinese croatian cyrillic czech danish devanagari dutch english esperanto estonian farsi "
    "filipino finnish french galician georgian german greek gujarati hangul hanzi hausa hebrew hindi hiragana "
    "hungarian "
    "icelandic igbo indonesian irish italian japanese kana kanji kannada katakana kazakh khmer korean kurdish lao "
    "latin "
    "latvian lithuanian macedonian malay malayalam maltese mandarin maori marathi mongolian nepali norwegian pashto "
    "persian pinyin polish portuguese punjabi romaji romanian russian sanskrit serbian sinhala slovak slovene "
    "slovenian "
    "somali spanish swahili swedish tagalog tamil telugu thai tibetan turkish ukrainian urdu uzbek vietnamese welsh "
    "xhosa yiddish yoruba zulu anglais français allemand deutsch englisch französisch español inglés italiano "
    "português nederlands русский";
// These are ordinary words too, so they count only as whole cells of the first row.
constexpr std::string_view kLanguageCodes =
    "ar cs da de el en es fi fr hu it ja ko nl pl pt ro ru sv tr uk vi zh eng deu fra spa";

// The columns whose cell is one of the names, or has one among its few words: "Source text", "ipa_us".
std::vector<std::size_t> columns_called(const Row& row, std::string_view names, std::size_t most_words) {
  const std::vector<std::string_view> wanted = words_of(names);
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    std::string text = other_cases(composed(row[column])).front();
    std::ranges::replace_if(
        text, [](char letter) { return std::string_view("_-.:()[]/#").find(letter) != kNowhere; }, ' ');
    const std::vector<std::string_view> words = words_of(text);
    if (words.size() <= most_words && std::ranges::find_first_of(words, wanted) != words.end())
      columns.push_back(column);
  }
  return columns;
}

// Two cells that differ must have them, and they must name both sides.
bool has_names(const Row& row, bool is_first) {
  std::unordered_set<std::string> sources, targets;
  const auto add = [&](auto& cells, std::string_view names, std::size_t most_words) {
    for (const std::size_t column : columns_called(row, names, most_words)) cells.insert(other_cases(row[column])[0]);
  };
  for (const auto& [source, target] : kSourcesAndTargets) {
    add(sources, source, kMostWordsInName);
    add(targets, target, kMostWordsInName);
  }
  for (auto* cells : {&sources, &targets}) {
    if (is_first) add(*cells, kLanguages, 2);
    if (is_first) add(*cells, kLanguageCodes, 1);
  }
  return !sources.empty() && !targets.empty() && (sources.size() > 1 || sources != targets);
}

// How a row compares with those below it. Only columns of phones, of numbers or in another script can tell.
enum class Look { kUnknown, kUnlikePairs, kLikeNames, kLikePairs };

Look look_of(const std::string& cell, std::size_t column, Rows below) {
  const auto latin_letters = [](std::string_view text) {
    return is_number(text) ? 0
                           : std::ranges::count_if(text, [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; });
  };
  Symbols symbols;
  for (const Row& row : below) symbols.add(row[column]);
  if (cell.empty() || symbols.texts < 2 || 2 * symbols.texts < std::ssize(below)) return Look::kUnknown;
  const bool has_latin = std::ranges::any_of(symbols.all, latin_letters);
  if (is_number(cell) && std::ranges::all_of(symbols.all, is_number)) return Look::kLikePairs;
  if (symbols.are_phones()) {
    const std::vector<std::string_view> words = words_of(cell);
    const Index known = std::ranges::count_if(words, [&](auto word) { return symbols.all.contains(word); });
    if (2 * known > std::ssize(words)) return Look::kLikePairs;
    // Among many rows, being new says enough. Among few, a name must also be longer than any phone.
    const Index longest = symbols.texts >= 50 ? 3 : std::max<Index>(3, symbols.longest);
    const auto is_name = [&](auto word) { return characters_in(word) > longest && !symbols.all.contains(word); };
    if (std::ranges::any_of(words, is_name)) return Look::kLikeNames;
    if (known == 0 && has_latin) return Look::kUnlikePairs;
  }
  return !has_latin && latin_letters(cell) >= 2 ? Look::kLikeNames : Look::kUnknown;
}

Look look_of(const Row& row, Rows below) {
  // Dictionaries begin with entries such as <unk> and !SIL, whose phones no word has.
  if (row[0].find_first_of("<[{!+") == 0 || row[0] == row[1]) return Look::kLikePairs;
  below = below.first(std::min(below.size(), kMostRowsCompared));
  Look strongest = Look::kUnknown;
  for (std::size_t c = 0; c < row.cells.size(); ++c) strongest = std::max(strongest, look_of(row[c], c, below));
  return strongest;
}

// The rows before `first` have one cell each, and so are no pairs.
std::optional<std::size_t> find_header(Rows rows, std::size_t first, bool is_promised) {
  const auto titles_end = [&](std::size_t header) {
    return std::find_if(&rows[first], &rows[header], [&](const Row& row) {
      const Look look = look_of(row, rows.subspan(header + 1));
      return row.filled() > 1 && (look == Look::kLikePairs || look == Look::kUnknown);
    });
  };
  for (std::size_t i = first; i < std::min(rows.size(), first + kMostTitles); ++i) {
    if (!has_names(rows[i], titles_end(i) == &rows[i] || rows[i].line > rows[i - 1].line + 1)) continue;
    const Row* const doubted = titles_end(i);
    // Names below names are data, as in a list of languages.
    if (i + 1 < rows.size() && rows[i + 1].cells != rows[i].cells && has_names(rows[i + 1], true)) break;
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
  if (*place > 0 || (header != true && !has_names(names, true))) {
    warnings.push_back(
        at_line(names.line) +
        "this was taken for a header, and the pairs start below it; `header = false` reads it as a pair");
  }
  rows.erase(rows.begin(), rows.begin() + *place);
  std::erase_if(rows, [&](const Row& row) { return row.cells == names.cells; });  // Joined files repeat their header.
  return names;
}

std::optional<Columns> named_columns(const Row& header) {
  for (const std::size_t most_words : {std::size_t{1}, kMostWordsInName}) {
    for (const auto& [source, target] : kSourcesAndTargets) {
      const auto sources = columns_called(header, source, most_words),
                 targets = columns_called(header, target, most_words);
      if (sources.size() == 1 && targets.size() == 1 && sources != targets) return Columns{sources[0], targets[0]};
    }
  }
  return std::nullopt;
}

}  // namespace heed::seq2seq::detail
