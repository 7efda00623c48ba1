// This file decides the dropout of one pair of a query and a key.
#pragma once

#include "kernels/attention/head.hpp"
#include "kernels/dropout_hash.hpp"

namespace heed::detail {

HEED_INLINE bool is_dropped(const Head& head, Index i, Index j) {
  const std::uint32_t query = scramble(static_cast<std::uint32_t>(i) + head.query_seed);
  const std::uint32_t key = scramble(static_cast<std::uint32_t>(j) + head.key_seed);
  return dropout_draw(query ^ key) < head.dropped_below;
}

// Returns 0 for a dropped weight, and otherwise what makes up for the dropped ones.
HEED_INLINE double dropout_factor(const Head& head, Index i, Index j) {
  return head.scoring->uses(Use::kDropout) && is_dropped(head, i, j) ? 0 : head.scoring->dropout_gain;
}

}  // namespace heed::detail
