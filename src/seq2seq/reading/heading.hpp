// The third step: what stands above the pairs.
#pragma once

#include <optional>

#include "seq2seq/reading/rows.hpp"

namespace heed::seq2seq::detail {

struct Columns {
  std::size_t source = 0, target = 1;
};

// Takes titles and the header out of the rows, and returns the header. `header` is what the user says.
std::optional<Row> take_heading(std::vector<Row>& rows, std::optional<bool> header, Warnings& warnings);

// The columns that have the usual names of a source and a target, if just one has each.
std::optional<Columns> named_columns(const Row& header);

}  // namespace heed::seq2seq::detail
