#include "seq2seq/reading/rows.hpp"

#include <algorithm>
#include <optional>
#include <unordered_set>
#include <utility>

#include "seq2seq/reading/dictionary.hpp"
#include "seq2seq/reading/names.hpp"

namespace heed::seq2seq::detail {
namespace {

// "# note", "## note", "// note" or ";;;note". But "#sharp-sign" and "##ing" are words, as is a mark that fills a cell.
bool starts_comment(std::string_view text) {
  text = trimmed(text);
  const std::string_view mark = text.substr(0, text.find(' '));
  return is_cmudict_comment(text) || mark == "//" || mark.find_first_not_of('#') == kNowhere;
}

// In a dictionary, a line that starts with a mark is an entry all the same if what follows could be the others' phones.
void drop_dictionary_comments(std::vector<Line>& lines) {
  const auto is_marked = [](const Line& line) { return trimmed(line.text).find_first_of("#;/") == 0; };
  if (std::ranges::none_of(lines, is_marked)) return;
  std::unordered_set<std::string> phones;
  Index longest = 3;
  for (const Line& line : lines) {
    if (is_marked(line)) continue;
    const std::vector<std::string_view> words = words_of(without_comment(trimmed(line.text)));
    for (const std::string_view word : std::span(words).subspan(1)) {
      if (phones.emplace(word).second && !is_number(word)) longest = std::max(longest, characters_in(word));
    }
  }
  std::erase_if(lines, [&](const Line& line) {
    if (!is_marked(line)) return false;
    const std::vector<std::string_view> words = words_of(without_comment(trimmed(line.text)));
    const bool is_bare_mark = words[0].find_first_not_of("#;/") == kNowhere;
    const auto is_no_phone = [&](std::string_view word) {
      return !is_number(word) && !phones.contains(std::string(word)) && (is_bare_mark || characters_in(word) > longest);
    };
    return is_cmudict_comment(line.text) || words.size() == 1 ||
           std::any_of(words.begin() + 1, words.end(), is_no_phone);
  });
}

// Quotes are as in RFC 4180, so a cell may go on over the next line.
class CellReader {
 public:
  CellReader(std::span<const Line> lines, char separator, bool obeys_quotes)
      : lines_(lines), separator_(separator), obeys_quotes_(obeys_quotes) {
    for (; at_ < lines_.size(); ++at_) {
      rest_ = lines_[at_].text;
      const bool is_comment = starts_comment(rest_) || (trimmed(rest_)[0] == '#' && rest_.find(separator_) == kNowhere);
      Row& row = (is_comment ? comments : rows).emplace_back(Row{{}, lines_[at_].number});
      do row.cells.push_back(is_comment ? normalise_spaces(take_until(separator_)) : next_cell());
      while (take(separator_));
    }
  }

  std::vector<Row> rows, comments;
  Index unclosed_line = 0;  // of the first quote that does not end its cell
  bool has_quoted = false, has_escaped = false;
  bool has_bare_text = false;  // but for a first row without quotes, which may be a header

 private:
  bool take(char letter) {
    const bool found = rest_.starts_with(letter);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  void skip_blanks() {
    while (separator_ != ' ' && take(' ')) continue;
  }

  std::string_view take_until(char letter) {
    const std::string_view text = rest_.substr(0, rest_.find(letter));
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string next_cell() {
    skip_blanks();
    if (obeys_quotes_ && rest_.starts_with('"')) {
      const auto start = std::pair(at_, rest_);
      if (const std::optional<std::string> text = quoted_text()) return normalise_spaces(*text);
      std::tie(at_, rest_) = start;
      if (unclosed_line == 0) unclosed_line = lines_[at_].number;
    }
    std::string text = normalise_spaces(take_until(separator_));
    has_bare_text = has_bare_text || (!text.empty() && !is_number(text) && (has_quoted || rows.size() > 1));
    return text;
  }

  std::optional<std::string> quoted_text() {
    std::string text;
    for (take('"'); std::ssize(text) <= kMaxLineBytes;) {
      text += take_until('"');
      if (!take('"')) {
        // Between tabs, a lone quote is common, and must not swallow the rows below it.
        if ((separator_ == '\t' && text.find('\t') != kNowhere) || ++at_ == lines_.size()) break;
        rest_ = lines_[at_].text;
        text += '\n';
      } else if (take('"')) {
        text += '"';
      } else {
        skip_blanks();
        if (!trimmed(rest_).empty() && rest_.front() != separator_) break;
        has_quoted = true;
        has_escaped = has_escaped || text.find_first_of("\"\n") != kNowhere;
        return text;
      }
    }
    return std::nullopt;
  }

  std::span<const Line> lines_;
  char separator_;
  bool obeys_quotes_;
  std::size_t at_ = 0;
  std::string_view rest_;  // of lines_[at_]
};

// Most files with two columns and tabs know nothing of quoting. R quotes every text, and a spreadsheet escapes quotes.
CellReader split_at(char separator, std::span<const Line> lines, const ReadingOptions& options) {
  CellReader reader(lines, separator, true);
  const bool is_table = std::ranges::any_of(reader.rows, [](const Row& row) { return row.filled() > 2; });
  const bool is_quoted = separator != '\t' || options.format == PairFormat::kCsv || !reader.has_bare_text ||
                         ((reader.has_escaped || is_table) && reader.unclosed_line == 0);
  if (!reader.has_quoted && reader.unclosed_line == 0) return reader;
  if (!reader.has_quoted || !is_quoted) return {lines, separator, false};
  require(reader.unclosed_line == 0, at_line(reader.unclosed_line),
          "a cell starts with a quote and does not end with one");
  return reader;
}

// A header may stand in a comment. A comment with a tab between two texts may be a pair, so it is not left out unasked.
std::vector<Row> table_rows(char separator, std::span<const Line> lines, const ReadingOptions& options,
                            Warnings& warnings) {
  CellReader reader = split_at(separator, lines, options);
  bool has_warned = false;
  for (Row& comment : reader.comments) {
    if (comment.filled() == 0 || comment[0].starts_with(";;;") || comment[0].empty()) continue;
    if (!reader.rows.empty() && comment.line < reader.rows[0].line && named_columns(comment) &&
        options.header != false) {
      comment.cells[0] = trimmed(std::string_view(comment[0]).substr(comment[0].find(' ') + 1));
      reader.rows.insert(reader.rows.begin(), comment);
      continue;
    }
    require(separator != '\t' || comment.filled() != 2 || options.format.has_value(), at_line(comment.line),
            "this could be a comment or a pair; give `format = kCsv` if it is a comment, or `format = kPairs`");
    if (!std::exchange(has_warned, true))
      warnings.push_back(at_line(comment.line) + "this comment was left out, and so were any others");
  }
  return std::move(reader.rows);
}

// A word may hold spaces if a tab ends it, or if two spaces end every word.
std::vector<Row> split_after_words(std::span<const Line> lines) {
  const bool by_two =
      std::ranges::all_of(lines, [](const Line& line) { return trimmed(line.text).find("  ") != kNowhere; });
  std::vector<Row> rows;
  for (const Line& line : lines) {
    const std::string_view text = without_comment(trimmed(line.text));
    const std::size_t end = std::min(text.find(text.find('\t') != kNowhere ? "\t" : by_two ? "  " : " "), text.size());
    rows.push_back({{normalise_spaces(text.substr(0, end)), normalise_spaces(text.substr(end))}, line.number});
  }
  return rows;
}

// A dictionary that has tabs may have lines that lack them.
void give_every_line_a_tab(std::vector<Line>& lines) {
  for (Line& line : lines) {
    const std::size_t space = line.text.find(' ', line.text.find_first_not_of(' '));
    if (space != kNowhere && line.text.find('\t') == kNowhere) line.text[space] = '\t';
  }
}

// What is left of a line without its quoted text, and without the places where a dictionary may have commas.
std::string outline_of(std::string_view text) {
  const bool has_quoting = std::ranges::count(text, '"') % 2 == 0;
  std::string outline;
  for (bool is_quoted = false; const char letter : text) {
    if (!is_quoted) outline += letter;
    if (has_quoting && letter == '"') is_quoted = !is_quoted;
  }
  const std::vector<std::string_view> words = words_of(without_comment(outline));
  if (words.size() <= 2) return outline;
  return std::string(is_decimal(words[1]) ? words[0] : without_comment(outline));
}

}  // namespace

Index Row::filled() const { return std::ssize(cells) - std::ranges::count(cells, std::string()); }

const std::string& Row::operator[](std::size_t column) const {
  static const std::string missing;
  return column < cells.size() ? cells[column] : missing;
}

char separator_of(std::span<const Line> lines) {
  Index all = 0, tabs = 0, inner_tabs = 0, commas = 0, semicolons = 0;
  bool commas_are_decimal = true;
  for (const Line& line : lines) {
    if (starts_comment(line.text) && (line.text[0] != '#' || line.text.find('\t') == kNowhere)) continue;
    const std::string text = outline_of(trimmed(line.text));
    ++all;
    tabs += line.text.find('\t') != kNowhere ? 1 : 0;
    inner_tabs += trimmed(line.text).find('\t') != kNowhere ? 1 : 0;
    commas += text.find(',') != kNowhere ? 1 : 0;
    semicolons += text.find(';') != kNowhere ? 1 : 0;
    for (std::size_t at = text.find(','); at != kNowhere; at = text.find(',', at + 1)) {
      commas_are_decimal = commas_are_decimal && at > 0 && is_decimal(text.substr(at - 1, 3));
    }
  }
  if (inner_tabs > 0 && 2 * tabs >= all) return '\t';
  if (2 * std::max(commas, semicolons) <= all) return kSpaces;
  require(commas != semicolons || commas_are_decimal, at_line(lines.front().number),
          "the cells could lie between commas or between semicolons; say which with `separator`");
  return commas > semicolons ? ',' : ';';
}

std::vector<Row> rows_of(std::vector<Line> lines, char separator, bool is_dictionary, const ReadingOptions& options,
                         Warnings& warnings) {
  std::erase_if(lines, [&](const Line& line) { return line.text == std::string("sep=") + separator; });  // for Excel
  const bool has_entries = separator == kSpaces || (is_dictionary && separator == '\t');
  if (has_entries) drop_dictionary_comments(lines);
  if (has_entries && separator == '\t') give_every_line_a_tab(lines);
  std::vector<Row> rows =
      separator == kSpaces ? split_after_words(lines) : table_rows(separator, lines, options, warnings);
  std::erase_if(rows, [](const Row& row) { return row.filled() == 0; });
  for (Row& row : rows) {
    if (row.filled() > 2 && row.cells.back().starts_with("# ")) row.cells.pop_back();
  }
  // Between two columns, further tabs only line them up.
  if (separator == '\t' && options.columns.empty() &&
      std::ranges::all_of(rows, [](const Row& row) { return row.filled() <= 2; })) {
    for (Row& row : rows) {
      if (row.filled() == 2) std::erase(row.cells, std::string());
    }
  }
  return rows;
}

}  // namespace heed::seq2seq::detail
