#include "transformer/relative_positions.hpp"

#include <algorithm>
#include <cmath>

namespace heed::detail {

RelativePositions::RelativePositions(std::vector<float> table, Index heads, Index max_distance, bool causal)
    : table_(std::move(table)), heads_(heads) {
  const Index buckets = std::ssize(table_) / heads / (causal ? 1 : 2);
  const Index exact = buckets / 2;
  later_buckets_ = causal ? 0 : buckets;
  // In float and in this order, as in training: some distances lie on the very edge of a bucket.
  const auto span = static_cast<float>(std::log(static_cast<double>(max_distance) / static_cast<double>(exact)));
  for (Index distance = 0; distance < exact; ++distance) bucket_of_distance_.push_back(distance);
  for (Index distance = exact; distance <= max_distance; ++distance) {
    const float share = std::log(static_cast<float>(distance) / static_cast<float>(exact)) / span;
    const auto wide = static_cast<Index>(share * static_cast<float>(buckets - exact));
    bucket_of_distance_.push_back(std::min(exact + wide, buckets - 1));
  }
}

float RelativePositions::bias(Index head, Index key_less_query) const {
  const Index distance = std::min(std::abs(key_less_query), std::ssize(bucket_of_distance_) - 1);
  return table_[(bucket_of_distance_[distance] + (key_less_query > 0 ? later_buckets_ : 0)) * heads_ + head];
}

View<const float> RelativePositions::among(Index rows, std::vector<float>& memory) const {
  const Index diagonals = 2 * rows - 1;
  memory.resize(heads_ * diagonals);
  for (Index head = 0; head < heads_; ++head) {
    for (Index i = 0; i < diagonals; ++i) memory[head * diagonals + i] = bias(head, i - (rows - 1));
  }
  return {memory.data() + rows - 1, {1, heads_, rows, rows}, {0, diagonals, -1, 1}};
}

View<const float> RelativePositions::from(const std::vector<Index>& positions, std::vector<float>& memory) const {
  const Index keys = std::ranges::max(positions) + 1;
  memory.resize(heads_ * std::ssize(positions) * keys);
  float* next = memory.data();
  for (Index head = 0; head < heads_; ++head) {
    for (const Index position : positions) {
      for (Index key = 0; key < keys; ++key) *next++ = bias(head, key - position);
    }
  }
  return {memory.data(), {1, heads_, positions.size(), keys}};
}

}  // namespace heed::detail
