// The fourth step: which cells of each row are its source and its target.
#pragma once

#include <optional>

#include "seq2seq/reading/rows.hpp"

namespace heed::seq2seq::detail {

// The rows lie below the heading, and there is at least one.
std::vector<Pair> pairs_in_columns(std::vector<Row> rows, const std::optional<Row>& header, char separator,
                                   const ReadingOptions& options, Warnings& warnings);

}  // namespace heed::seq2seq::detail
