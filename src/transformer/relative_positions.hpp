// T5's position bias: each head has a number for each bucket of distances. Near distances have a bucket each, and
// farther ones share buckets that widen logarithmically.
#pragma once

#include <vector>

#include "heed/view.hpp"

namespace heed::detail {

class RelativePositions {
 public:
  // table: buckets × heads. Unless `causal`, keys after the query take the second half of the buckets.
  RelativePositions(std::vector<float> table, Index heads, Index max_distance, bool causal);

  // For rows that attend to each other: [1, heads, rows, rows]. Each diagonal is one number of `memory`.
  View<const float> among(Index rows, std::vector<float>& memory) const;
  // For queries at these positions, and keys from position 0: [1, heads, queries, the last position + 1].
  View<const float> from(const std::vector<Index>& positions, std::vector<float>& memory) const;

 private:
  float bias(Index head, Index key_less_query) const;

  std::vector<float> table_;
  Index heads_;
  Index later_buckets_;                    // where those of later keys begin
  std::vector<Index> bucket_of_distance_;  // the last serves every greater distance
};

}  // namespace heed::detail
