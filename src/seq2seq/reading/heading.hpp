// The third step: what stands above the pairs.
#pragma once

#include <optional>

#include "seq2seq/reading/rows.hpp"

namespace heed::seq2seq::detail {

// Takes titles and the header out of the rows, and returns the header. `header` is what the user says.
std::optional<Row> take_heading(std::vector<Row>& rows, std::optional<bool> header, Warnings& warnings);

}  // namespace heed::seq2seq::detail
