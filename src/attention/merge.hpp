#pragma once

#include "heed/detail/library.hpp"

namespace heed::detail {

// merge_states() for checked states, each [batch, heads, n, ...].
void merge_shaped(const Outputs& total, const Outputs& share);

}  // namespace heed::detail
