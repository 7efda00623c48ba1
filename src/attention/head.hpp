// One head of one sequence: what a kernel works on. Queries i and keys j count from the start of the sequence.
#pragma once

#include <cstdint>

#include "attention/problem.hpp"

namespace heed::detail {

struct Head {
  const Scoring* scoring;
  Index sequence, index;

  Matrix queries;                 // n × d
  Matrix held_keys, held_values;  // row 0 is key number dropped_keys
  Index dropped_keys;
  Matrix mask, bias;            // n × m
  Matrix output, maximum, sum;  // n × v, n × 1, n × 1
  Matrix weights;               // n × m

  Range valid_keys;
  Index nearest, farthest;  // by position, i sees j if nearest <= j - i <= farthest
  double offset;            // query i stands at key i + offset
  double slope;             // ALiBi
  double sink;              // -inf for none
  std::uint32_t query_seed, key_seed, dropped_below;

  HEED_INLINE Matrix keys(Range j) const { return held_keys.row_block({j.begin - dropped_keys, j.end - dropped_keys}); }
  HEED_INLINE Matrix values(Range j) const {
    return held_values.row_block({j.begin - dropped_keys, j.end - dropped_keys});
  }

  // The visibility rule, but for the mask: the keys that some of these queries see, and those that all of them see.
  HEED_INLINE Range seen_by_any(Range i) const { return valid_keys.within({i.begin + nearest, i.end + farthest}); }
  HEED_INLINE Range seen_by_all(Range i) const {
    return valid_keys.within({i.end - 1 + nearest, i.begin + 1 + farthest});
  }
};

Head head_of(const Problem& problem, Index sequence, Index index);

struct HeadGradients {
  Matrix d_output, queries, keys, values, bias, sink_terms;
};

HeadGradients head_gradients_of(const Problem& problem, Index sequence, Index index);

}  // namespace heed::detail
