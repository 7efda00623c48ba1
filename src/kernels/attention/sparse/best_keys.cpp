#include "kernels/attention/sparse/best_keys.hpp"

#include <algorithm>

#include "base/wide.hpp"

namespace heed::detail {

template <class Score>
void BestKeys<Score>::thin_out() {
  if (count <= k) return;
  std::nth_element(candidates, candidates + k - 1, candidates + count, [](const Candidate& a, const Candidate& b) {
    return a.score > b.score || (a.score == b.score && a.key < b.key);
  });
  count = k;
  threshold = candidates[k - 1].score;
}

template <class Score>
void BestKeys<Score>::write(Index* row) {
  thin_out();
  for (Index e = 0; e < k; ++e) row[e] = e < count ? candidates[e].key : -1;
  std::sort(row, row + count);
}

template struct BestKeys<float>;
template struct BestKeys<double>;
template struct BestKeys<Wide>;

}  // namespace heed::detail
