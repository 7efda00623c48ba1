#include "seq2seq/reading/names.hpp"

#include <algorithm>
#include <set>

namespace heed::seq2seq::detail {
namespace {

constexpr std::size_t kMostWordsInName = 3;

// Names that go together. Beside "word" and "pronunciation", "source" says where an entry came from.
constexpr std::pair<std::string_view, std::string_view> kSourcesAndTargets[] = {
    {"source sources src", "target targets tgt trg"},
    {"input inputs", "output outputs"},
    {"word words headword spelling grapheme graphemes orthography term entry text abbreviation",
     "pronunciation pronunciations pron phone phones phoneme phonemes phonetic phonetics ipa arpabet sampa "
     "transcription transliteration translation expansion"}};

// Languages and scripts may name either column. A header takes both from one list: "English,anglais" is a pair.
constexpr std::string_view kLanguages[] = {
    "afrikaans albanian amharic arabic armenian azerbaijani basque belarusian bengali bosnian bulgarian burmese "
    "cantonese catalan chinese croatian cyrillic czech danish devanagari dutch english esperanto estonian farsi "
    "filipino finnish french galician georgian german greek gujarati hangul hanzi hausa hebrew hindi hiragana "
    "hungarian icelandic igbo indonesian irish italian japanese kana kanji kannada katakana kazakh khmer korean "
    "kurdish lao latin latvian lithuanian macedonian malay malayalam maltese mandarin maori marathi mongolian nepali "
    "norwegian pashto persian pinyin polish portuguese punjabi romaji romanian russian sanskrit serbian sinhala slovak "
    "slovene slovenian somali spanish swahili swedish tagalog tamil telugu thai tibetan turkish ukrainian urdu uzbek "
    "vietnamese welsh xhosa yiddish yoruba zulu",
    "english deutsch français español italiano português nederlands polski svenska русский",
    "anglais français allemand espagnol italien",
    "deutsch englisch französisch spanisch italienisch",
    "español inglés francés alemán",
    ("ar bg bn ca cs da de el en es et fa fi fr he hi hr hu it ja ko lt lv nl pl pt ro ru sk sl sr sv ta th tr uk ur "
     "vi zh"),
    "ara cmn deu eng fra fre ger heb hin ita jpn kor nld pol por rus spa swe tur ukr zho"};
constexpr std::string_view kBesideLanguages = "text texts word words sentence sentences phrase phrases us gb br cn";

// A cell's words in lower case, each once. "Source text" and "ipa_us" have two.
std::set<std::string> words_in(const std::string& cell) {
  std::string text = other_cases(composed(cell)).front();
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("_-.:()[]/#").find(letter) != kNowhere; }, ' ');
  const std::vector<std::string_view> words = words_of(text);
  return {words.begin(), words.end()};
}

bool is_among(std::string_view word, std::string_view names) { return std::ranges::count(words_of(names), word) > 0; }

// The columns whose cell has one of the names among its few words.
std::vector<std::size_t> columns_called(const Row& row, std::string_view names, std::size_t most_words) {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const std::set<std::string> words = words_in(row[column]);
    const auto is_name = [&](const std::string& word) { return is_among(word, names); };
    if (words.size() <= most_words && std::ranges::any_of(words, is_name)) columns.push_back(column);
  }
  return columns;
}

// Two cells that differ must name both sides.
bool names_both_sides(const Row& row, std::size_t most_words, std::string_view languages) {
  std::set<std::set<std::string>> sources, targets;
  for (const auto& [source, target] : kSourcesAndTargets) {
    for (const std::size_t column : columns_called(row, source, most_words)) sources.insert(words_in(row[column]));
    for (const std::size_t column : columns_called(row, target, most_words)) targets.insert(words_in(row[column]));
  }
  for (const std::size_t column : columns_called(row, languages, most_words)) {
    const std::set<std::string> words = words_in(row[column]);
    const auto is_other = [&](const auto& word) { return !is_among(word, kBesideLanguages); };
    if (std::ranges::count_if(words, is_other) > 1) continue;
    sources.insert(words);
    targets.insert(words);
  }
  return !sources.empty() && !targets.empty() && (sources.size() > 1 || sources != targets);
}

}  // namespace

std::optional<Columns> named_columns(const Row& header) {
  for (const std::size_t most_words : {std::size_t{1}, kMostWordsInName}) {
    for (const auto& [source, target] : kSourcesAndTargets) {
      const auto sources = columns_called(header, source, most_words);
      const auto targets = columns_called(header, target, most_words);
      if (sources.size() == 1 && targets.size() == 1 && sources != targets) return Columns{sources[0], targets[0]};
    }
  }
  return std::nullopt;
}

Names names_in(const Row& row, bool is_first) {
  const bool has_phrases = std::ranges::any_of(row.cells, [](const auto& cell) { return cell.find(' ') != kNowhere; });
  if (names_both_sides(row, has_phrases ? 1 : kMostWordsInName, "")) return Names::kCertain;
  const auto names_them = [&](std::string_view languages) {
    return names_both_sides(row, kMostWordsInName, is_first ? languages : "");
  };
  return std::ranges::any_of(kLanguages, names_them) ? Names::kLikely : Names::kNone;
}

}  // namespace heed::seq2seq::detail
