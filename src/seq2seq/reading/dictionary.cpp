#include "seq2seq/reading/dictionary.hpp"

#include <algorithm>

namespace heed::seq2seq::detail {
namespace {

std::string_view without_variant_number(std::string_view word) {
  const std::size_t open = word.rfind('(');
  if (open == kNowhere || open == 0 || !word.ends_with(')') || open + 2 == word.size()) return word;
  return word.find_first_not_of("0123456789", open + 1) == word.size() - 1 ? trimmed(word.substr(0, open)) : word;
}

// Pronunciations stand between slashes or square brackets.
bool is_enclosed(std::string_view text) {
  return text.size() > 2 && text.find_first_of("/[") == 0 && (text.ends_with('/') || text.ends_with(']'));
}

Symbols target_symbols(const std::vector<Pair>& pairs) {
  Symbols symbols;
  for (const Pair& pair : pairs) symbols.add(without_comment(pair.target));
  return symbols;
}

// Kaldi's scripts put a space before the probability, and a tab after it.
bool ends_in_probability(const Pair& pair) {
  const std::vector<std::string_view> words = words_of(pair.source);
  return words.size() > 1 && is_decimal(words.back());
}

// The numbers before an entry's phones.
struct Numbers {
  explicit Numbers(std::string_view text) {
    const std::vector<std::string_view> words = words_of(text);
    for (; all < words.size() && is_number(words[all]); ++all) {
      if (is_decimal(words[all])) certain = all + 1;
    }
    starts_with_one = all > 0 && words[0] == "1";
    has_digit_phones = all == words.size() || std::any_of(words.begin() + all, words.end(), is_number);
  }

  std::size_t all = 0, certain = 0;  // the latter end with the last decimal
  bool starts_with_one, has_digit_phones;
};

// How many numbers an entry has, if it has any. A whole number is usually a phone.
std::size_t numbers_of_an_entry(const std::vector<Pair>& entries) {
  constexpr std::size_t kOfAligner = 4;
  std::size_t count = 0, fewest = kNowhere;
  bool all_start_with_one = true, has_digit_phones = false;
  for (const Pair& entry : entries) {
    const Numbers numbers(entry.target);
    count = std::max({count, numbers.certain, numbers.certain > 1 && numbers.all >= kOfAligner ? kOfAligner : 0});
    fewest = std::min(fewest, numbers.all);
    all_start_with_one = all_start_with_one && numbers.starts_with_one;
    has_digit_phones = has_digit_phones || numbers.has_digit_phones;
  }
  if (count > 0 || fewest == 0 || has_digit_phones) return count;
  require(
      all_start_with_one, at_line(entries[0].line),
      "every word is followed by a whole number; give `columns = {\"1\", \"2\"}` if that is a phone, or, with spaces "
      "between all columns, `columns = {\"1\", \"",
      fewest + 2, "\"}` if it is not");
  return 1;
}

}  // namespace

void Symbols::add(std::string_view text) {
  texts += text.empty() ? 0 : 1;
  for (const std::string_view word : words_of(text)) {
    all.insert(word);
    ++count;
    marked += word.find_first_of("0123456789_") != kNowhere ? 1 : 0;
    characters += characters_in(word);
    longest = std::max(longest, characters_in(word));
  }
}

// Any text has words with spaces between them. Phones are short, or few, or marked as in "zhong1" and "AH0_B".
bool Symbols::could_be_phones() const {
  constexpr Index kMostPhones = 2000;  // Mandarin has some 1,300 syllables
  return characters <= 3 * count || std::ssize(all) <= std::min(kMostPhones, count / 10) || 4 * marked >= count;
}

std::string_view without_comment(std::string_view text) {
  return trimmed(text.substr(0, std::min({text.find(" #"), text.find("\t#"), text.find(" ;;;"), text.find("\t;;;")})));
}

bool is_cmudict_comment(std::string_view text) {
  text = trimmed(text);
  return text.starts_with(";;;") && !text.starts_with(";;;\t");
}

bool is_dictionary_with_tabs(std::span<const Line> lines) {
  Symbols phones;
  bool has_sign = false;
  for (const Line& line : lines) {
    const std::string_view text = without_comment(trimmed(line.text));
    has_sign = has_sign || is_cmudict_comment(line.text);
    const std::size_t first = text.find('\t'), last = text.rfind('\t');
    if (first == kNowhere || is_cmudict_comment(line.text)) continue;
    const std::string_view target = text.substr(last + 1);
    const std::vector<std::string_view> middle = words_of(text.substr(first, last - first));
    phones.add(target);
    has_sign = has_sign || (!middle.empty() && std::ranges::all_of(middle, is_number) &&
                            !is_number(trimmed(text.substr(0, first))) && !is_number(target) &&
                            (is_decimal(middle[0]) || target.find(' ') != kNowhere));
  }
  return has_sign && (phones.could_be_phones() || phones.count == phones.texts);
}

bool drop_number_columns(std::vector<Row>& rows) {
  std::vector<bool> is_used;
  for (Row& row : rows) {
    while (row.cells.back().empty()) row.cells.pop_back();
    is_used.resize(std::max(is_used.size(), row.cells.size()));
    for (std::size_t column = 0; column < row.cells.size(); ++column)
      is_used[column] = is_used[column] || !row[column].empty();
  }
  const auto has_only_numbers_inside = [&](const Row& row) {
    for (std::size_t column = 1; column + 1 < row.cells.size(); ++column) {
      if (is_used[column] && !is_number(row[column])) return false;
    }
    return !row[0].empty();
  };
  if (is_used.size() <= 2 || !std::ranges::all_of(rows, has_only_numbers_inside)) return false;
  for (Row& row : rows) {
    if (row.cells.size() > 2) row.cells.erase(row.cells.begin() + 1, row.cells.end() - 1);
  }
  return true;
}

void join_phone_columns(std::vector<Row>& rows) {
  const auto has_spaces = [](const Row& row) {
    return join_tokens(row.cells, Split::kChars).find(' ', row[0].size()) != kNowhere;
  };
  if (std::ranges::any_of(rows, has_spaces)) return;
  for (Row& row : rows)
    row.cells = {row[0], tidy(join_tokens({row.cells.begin() + 1, row.cells.end()}, Split::kWords))};
}

void clean_entries(std::vector<Pair>& entries, bool keeps_whole_numbers) {
  const auto ends_in_number = [](const Pair& entry) {
    return entry.source.find(' ') != kNowhere && is_number(words_of(entry.source).back());
  };
  const bool words_have_numbers = std::ranges::all_of(entries, ends_in_number);
  for (Pair& entry : entries) {
    if (words_have_numbers) entry.source.erase(entry.source.rfind(' '));
    entry.source = std::string(without_variant_number(entry.source));
    entry.target = std::string(without_comment(entry.target));
  }
  const std::size_t count = keeps_whole_numbers ? 0 : numbers_of_an_entry(entries);
  const bool all_have_them =
      std::ranges::all_of(entries, [&](const Pair& entry) { return Numbers(entry.target).all >= count; });
  for (Pair& entry : entries) {
    const Numbers numbers(entry.target);
    // The Aligner gives numbers only to some entries, and a probability of 1 may be written without its point.
    const bool has_them = numbers.all >= count && (all_have_them || numbers.certain > 0 || numbers.starts_with_one);
    std::vector<std::string_view> words = words_of(entry.target);
    words.erase(words.begin(), words.begin() + (has_them ? std::max(count, numbers.certain) : numbers.certain));
    while (!words.empty() && is_decimal(words.back())) words.pop_back();
    require(!words.empty(), at_line(entry.line), "expected a word and its phones, but ", excerpt(entry.source),
            " has none");
    entry.target = std::string(words.front().data(), words.back().data() + words.back().size());
  }
}

void split_alternatives(std::vector<Pair>& pairs, bool is_dictionary) {
  std::vector<Pair> split;
  split.reserve(pairs.size());
  for (Pair& pair : pairs) {
    std::string_view rest = pair.target;
    for (std::size_t at = rest.find_first_of(",;", 1); at != kNowhere; at = rest.find_first_of(",;", at + 1)) {
      const std::string_view before = trimmed(rest.substr(0, at)), after = trimmed(rest.substr(at + 1));
      const bool is_bare =
          is_dictionary && rest.substr(at, 2) == ", " && rest[at - 1] != ' ' && rest.find_first_of("/[") != 0;
      if (!is_bare && !(is_enclosed(before) && is_enclosed(after))) continue;
      split.push_back({pair.source, std::string(before), pair.line});
      rest = after;
      at = 0;
    }
    split.push_back({std::move(pair.source), std::string(rest), pair.line});
  }
  pairs = std::move(split);
}

void check_is_dictionary(const std::vector<Pair>& entries, Warnings& warnings) {
  const std::string place = at_line(entries[0].line);
  const auto tenths = [&](const auto& test) { return 10 * std::ranges::count_if(entries, test) / std::ssize(entries); };
  // In "cat|K AE T" or "cat = K AE T", the word does not end at the space.
  for (const char separator : std::string_view(",;|=:>")) {
    const auto has_it = [&](const Pair& entry) {
      const std::string_view first = words_of(entry.target)[0];
      const bool is_arrow = first.ends_with(separator) && first.find_first_not_of("-=:|>,;") == kNowhere;
      return is_arrow || (entry.source.find(separator, 1) != kNowhere && !entry.source.starts_with('<'));
    };
    require(tenths(has_it) < 9, place, "'", separator, "' seems to separate the columns; give `separator = '",
            separator, "'`, or `format = kDictionary` if it is part of the entries");
  }
  const Symbols symbols = target_symbols(entries);
  for (const Pair& entry : entries) {
    const std::size_t separator = entry.source.find_first_of(",;", 1);
    if (separator == kNowhere || !symbols.all.contains(std::string_view(entry.source).substr(separator + 1))) continue;
    refuse(at_line(entry.line), "this line is CSV, and the others are not; if ", excerpt(entry.source),
           " is a word, give `format = kDictionary`");
  }
  const bool has_phones = symbols.could_be_phones();
  require(tenths([&](const Pair& entry) { return symbols.all.contains(entry.source); }) < 7 &&
              (has_phones || symbols.count == symbols.texts),
          place,
          "most lines have no tab, comma or semicolon between two texts, and this does not look like a word and "
          "its phones; if it is, give `format = kDictionary`");
  if (!has_phones) warnings.push_back(place + "there is no tab, so each line's two words were read as a pair");
}

void check_is_no_dictionary(const std::vector<Pair>& pairs, bool is_plain) {
  const auto refuse_if = [&](Index least, const char* what, const auto& has_sign) {
    if (std::ranges::count_if(pairs, has_sign) < std::max<Index>(least, 1)) return;
    refuse(at_line(std::ranges::find_if(pairs, has_sign)->line), "this looks like a dictionary's ", what,
           "; give `format = kDictionary` if it is, or `format = ", is_plain ? "kPairs" : "kCsv", "` if it is text");
  };
  const Symbols symbols = target_symbols(pairs);
  refuse_if(1, "variant number", [](const Pair& pair) { return without_variant_number(pair.source) != pair.source; });
  // A # may also be a boundary between symbols, or start a tag in a sentence.
  refuse_if(1, "comment", [&](const Pair& pair) {
    const auto words = words_of(std::string_view(pair.target).substr(without_comment(pair.target).size()));
    return !words.empty() && (words[0].size() == 1 || words[0] == ";;;" || symbols.are_phones()) &&
           std::ranges::any_of(words,
                               [&](auto word) { return characters_in(word) > 1 && !symbols.all.contains(word); });
  });
  refuse_if(symbols.are_phones() ? 1 : std::ssize(pairs) / 4, "probability", [](const Pair& pair) {
    const std::vector<std::string_view> words = words_of(without_comment(pair.target));
    return ends_in_probability(pair) || (words.size() > 1 && (is_decimal(words[0]) || is_decimal(words.back())));
  });
  const auto commas = [](const Pair& pair) { return std::ranges::count(pair.target, ','); };
  const auto is_list = [&](const Pair& pair) { return std::ranges::count(pair.target, ' ') <= commas(pair); };
  if (std::ranges::all_of(pairs, is_list) && std::ranges::count(pairs, 0, commas) > 0) {
    refuse_if(1, "second pronunciation", [](const Pair& pair) { return pair.target.find(", ") != kNowhere; });
  }
  if (!symbols.are_phones()) return;
  refuse_if(std::ssize(pairs), "probability", [](const Pair& pair) {
    return Numbers(pair.target).starts_with_one && !Numbers(pair.target).has_digit_phones;
  });
  refuse_if(1, "second pronunciation", [&](const Pair& pair) {
    return std::ranges::any_of(words_of(without_comment(pair.target)), [&](std::string_view word) {
      return word.ends_with(',') && symbols.all.contains(word.substr(0, word.size() - 1));
    });
  });
}

}  // namespace heed::seq2seq::detail
