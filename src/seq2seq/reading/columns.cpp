#include "seq2seq/reading/columns.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "seq2seq/reading/names.hpp"

namespace heed::seq2seq::detail {
namespace {

std::optional<std::size_t> whole_number(std::string_view text) {
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

class Table {
 public:
  Table(RowSpan rows, const std::optional<Row>& header) : rows_(rows), header_(header) {
    std::map<std::size_t, Index> rows_by_width;
    for (const Row& row : rows) {
      ++rows_by_width[row.cells.size()];
      filled_.resize(std::max(filled_.size(), row.cells.size()));
      for (std::size_t column = 0; column < row.cells.size(); ++column) filled_[column] += row[column].empty() ? 0 : 1;
    }
    width_ = header ? header->cells.size()
                    : std::ranges::max_element(rows_by_width, {}, [](auto at) { return at.second; })->first;
    filled_.resize(std::max(filled_.size(), width_));
  }

  // A separator that should have been in quotes moves the cells after it.
  void check_no_row_is_wider() const {
    std::size_t used = width_;
    while (used > 2 && (header_ ? (*header_)[used - 1].empty() : !is_full(used - 1))) --used;
    for (const Row& row : rows_) {
      std::size_t end = row.cells.size();
      while (row[end - 1].empty()) --end;
      if (row.cells.size() <= width_ || end <= used) continue;
      refuse(at_line(row.line), "there are ", end, " columns, but ", header_ ? "the header has " : "other lines have ",
             used, "; put a cell that holds the separator in quotes, or choose two with `columns`");
    }
  }

  std::size_t given_column(const std::string& name) const {
    if (const std::optional<std::size_t> number = whole_number(name)) {
      require(*number >= 1 && *number <= filled_.size(), "`columns` asks for column ", name, ", but there are ",
              filled_.size());
      return *number - 1;
    }
    require(header_.has_value(), "`columns` asks for ", excerpt(name),
            ", but no header was found; give numbers from 1");
    const auto key = [](const std::string& text) { return other_cases(composed(normalise_spaces(text))).front(); };
    const auto count = std::ranges::count(header_->cells, key(name), key);
    require(count == 1, at_line(header_->line), "the header has ", count, " columns called ", excerpt(name));
    return std::ranges::find(header_->cells, key(name), key) - header_->cells.begin();
  }

  Columns recognised_columns(Warnings& warnings) const {
    const std::optional<Columns> named = header_ ? named_columns(*header_) : std::nullopt;
    const Columns columns = named ? *named : columns_by_contents();
    if (std::ssize(filled_) - std::ranges::count(filled_, 0) > 2 || columns.source > columns.target) {
      warnings.push_back("the sources are " + name_of(columns.source) + " and the targets are " +
                         name_of(columns.target) + "; `columns` chooses others");
    }
    return columns;
  }

  void check_filled(std::size_t column, std::string_view advice = "") const {
    for (const Row& row : rows_) {
      if (row[column].empty()) refuse(at_line(row.line), name_of(column), " is empty", advice);
    }
  }

 private:
  bool is_full(std::size_t column) const { return 2 * filled_[column] > std::ssize(rows_); }

  template <class Test>
  bool all_cells(std::size_t column, const Test& test) const {
    return std::ranges::all_of(rows_, [&](const Row& row) { return test(row[column]); });
  }

  std::string name_of(std::size_t column) const {
    const bool has_name = header_ && !(*header_)[column].empty();
    return joined("column ", column + 1, has_name ? " (" + excerpt((*header_)[column]) + ")" : "");
  }

  // Sets aside the columns that cannot be meant, for as long as two are left.
  Columns columns_by_contents() const {
    std::vector<std::size_t> left;
    for (std::size_t column = 0; column < filled_.size(); ++column) {
      const bool is_notes = left.size() >= 2 && !is_full(column);
      if (filled_[column] > 0 && !is_notes) left.push_back(column);
    }
    for (const std::size_t column : left) check_filled(column, "; if it is not needed, choose two with `columns`");
    const std::vector<std::size_t> all = left;
    const auto set_aside = [&](const auto& test) {
      if (std::ssize(left) - std::ranges::count_if(left, test) >= 2) std::erase_if(left, test);
    };
    set_aside([&](std::size_t column) {
      return rows_.size() > 2 && all_cells(column, [&](const std::string& cell) { return cell == rows_[0][column]; });
    });
    set_aside([&, first = left[0]](std::size_t column) {
      const auto number = [column](const Row& row) { return whole_number(row[column]); };
      return column == first && number(rows_[0]) &&
             std::ranges::adjacent_find(rows_, std::greater_equal(), number) == rows_.end();
    });
    // Numbers after a source that is a number may be its targets.
    if (!all_cells(left[0], is_number)) set_aside([&](std::size_t column) { return all_cells(column, is_number); });
    // If numbers are what is left beside a text, they are as unlikely to be meant as the columns that went.
    if (all.size() > 2 && all_cells(left[1], is_number) && !all_cells(left[0], is_number)) left = all;
    require(left.size() == 2, at_line(rows_[0].line), "there are ", left.size(),
            " columns that could be the source and the target; choose two, as in `columns = {\"", left[0] + 1, "\", \"",
            left[1] + 1, "\"}`");
    return {left[0], left[1]};
  }

  RowSpan rows_;
  const std::optional<Row>& header_;
  std::size_t width_;          // the header's, or that of most rows
  std::vector<Index> filled_;  // for each column, the rows that have text in it
};

// Such a row is a pair that lost its separator or a side, or else a title.
[[noreturn]] void refuse_single_cell(const Row& row, char separator, bool may_be_title) {
  const std::string name = separator == '\t' || separator == kSpaces ? "<TAB>" : std::string(1, separator);
  const std::string advice = may_be_title ? joined("; `skip = ", row.line, "` leaves out a title") : "";
  const std::string place = at_line(row.line) + "expected source" + name + "target, ";
  if (separator == kSpaces) refuse(place, "or a word and its phones, but there is only ", excerpt(row[0]), advice);
  if (row.cells.size() > 1) refuse(place, "but one of them is empty", advice);
  refuse(place, "but there is no ", separator == '\t' ? "tab" : excerpt(name), advice,
         "; `format = kDictionary` reads a word and its phones with spaces between them");
}

}  // namespace

std::vector<Pair> pairs_in_columns(std::vector<Row> rows, const std::optional<Row>& header, char separator,
                                   const ReadingOptions& options, Warnings& warnings) {
  for (const Row& row : rows) {
    if (row.filled() < 2) refuse_single_cell(row, separator, &row == rows.data() && !header);
  }
  const Table table(rows, header);
  const std::vector<std::string>& names = options.columns;
  Columns columns;
  if (names.empty()) {
    table.check_no_row_is_wider();
    columns = table.recognised_columns(warnings);
  } else if (separator != kSpaces) {
    columns = {table.given_column(names[0]), table.given_column(names[1])};
    require(columns.source != columns.target, "`columns` names one column twice");
  }
  table.check_filled(columns.source);
  table.check_filled(columns.target);
  std::vector<Pair> pairs;
  pairs.reserve(rows.size());
  for (Row& row : rows)
    pairs.push_back({std::move(row.cells[columns.source]), std::move(row.cells[columns.target]), row.line});
  if (names.empty() || separator != kSpaces) return pairs;

  const std::size_t first_phone = whole_number(names[1]).value_or(0);
  require(names[0] == "1" && first_phone > 1,
          "in a dictionary with spaces, `columns` takes 1 and the place of the first phone, as in `columns = {\"1\", "
          "\"3\"}`");
  for (Pair& pair : pairs) {
    const std::vector<std::string_view> words = words_of(pair.target);
    require(first_phone - 2 < words.size(), at_line(pair.line), "column ", first_phone, " is empty");
    pair.target.erase(0, words[first_phone - 2].data() - pair.target.data());
  }
  return pairs;
}

}  // namespace heed::seq2seq::detail
