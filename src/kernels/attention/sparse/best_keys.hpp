// This class keeps the k best of the keys that one query is offered in ascending order. Of equal scores, the earlier
// key wins.
#pragma once

#include "base/index.hpp"

namespace heed::detail {

// Candidates pile up and are thinned out now and then, so rising scores cost a constant time for each key.
template <class Score>
struct BestKeys {
  struct Candidate {
    Score score;
    Index key;
  };

  // Returns the room that the best k of so many keys need.
  HEED_INLINE static Index room(Index k, Index keys) { return smaller(2 * k + 32, keys + 1); }

  Candidate* candidates;
  Index k, capacity;
  Index count;
  Score threshold;  // a score must lie above it. It begins at -inf

  HEED_INLINE void add(Score score, Index key) {
    candidates[count++] = {score, key};
    if (count == capacity) thin_out();
  }
  void thin_out();
  void write(Index* row);  // k entries: ascending keys, then -1
};

}  // namespace heed::detail
