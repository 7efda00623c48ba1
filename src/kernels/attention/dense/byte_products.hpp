// These are the two products of a few rows with a run of a quantised page. Its scales go into the small operand, so the
// bytes need only be widened.
#pragma once

#include "kernels/attention/key_source.hpp"
#include "kernels/product/streaming.hpp"
#include "kernels/simd/prefetch.hpp"

namespace heed::detail::HEED_ISA {

// Reading ahead covers only the bytes.
HEED_INLINE void fetch_scales(const KeyRun& run) {
  constexpr Index kFloats = kCacheLine / sizeof(float);
  for (Index c = 0; c < run.keys.cols; c += kFloats) prefetch_line(run.quantised.centres + c);
  for (Index c = 0; c < run.keys.cols; c += 2 * kFloats) prefetch_line(run.quantised.steps + c);
  for (Index j = 0; j < run.values.rows; j += kFloats) prefetch_line(run.quantised.scales + j);
}

// The scores follow from q·key = q·centres + (q ∘ steps)·bytes. `stepped` has room for the queries.
HEED_INLINE void score_bytes(PackedRows<float> queries, const KeyRun& run, ReadAhead ahead, float* stepped,
                             PackedRows<float> scores) {
  constexpr Index kCount = kLanes<float>;
  const float* const centres = run.quantised.centres;
  const auto* const steps = reinterpret_cast<const Bfloat16*>(run.quantised.steps);
  const Index vectors = divide_up(run.keys.rows, kCount);
  for (Index row = 0; row < queries.count; ++row) {
    Vector<float> common{};
    for (Index c = 0; c < queries.step; c += kCount) {
      const Vector<float> query = load(queries.data + row * queries.step + c);
      store(stepped + row * queries.step + c, query * load_as<float>(steps + c));
      common += query * load(centres + c);
    }
    common = splat(sum_of_lanes(common));
    for (Index v = 0; v < vectors; ++v) store(scores.data + row * scores.step + v * kCount, common);
  }
  stream<float, std::int8_t>({{stepped, queries.count, queries.step},
                              {run.quantised.keys, kPageTokens},
                              run.keys.cols,
                              vectors,
                              scores,
                              true,
                              {0, &ahead}});
}

// Sets sums = (weights ∘ scales)·bytes, or with `add` adds that to them. The weights are overwritten. Lanes past the
// last column hold no NaN.
HEED_INLINE void weigh_bytes(PackedRows<float> weights, const KeyRun& run, ReadAhead ahead, PackedRows<float> sums,
                             bool add) {
  constexpr Index kCount = kLanes<float>;
  const Index keys = run.values.rows;
  for (Index j = 0; j < keys; j += kCount) {
    const Index count = smaller(kCount, keys - j);
    const Vector<float> scales = load_first<float>(run.quantised.scales + j, count);
    for (Index row = 0; row < weights.count; ++row) {
      float* const place = weights.data + row * weights.step + j;
      store_first(place, load_first<float>(place, count) * scales, count);
    }
  }
  stream<float, std::int8_t>(
      {weights, {run.quantised.values, run.values.cols}, keys, sums.step / kCount, sums, add, {0, &ahead}});
}

}  // namespace heed::detail::HEED_ISA
