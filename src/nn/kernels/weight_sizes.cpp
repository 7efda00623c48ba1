#include "kernels/simd/for_vectors.hpp"
#include "kernels/simd/load_store.hpp"
#include "nn/kernels/layer_kernels.hpp"

namespace heed::detail::HEED_ISA {
namespace {

WeightSizes measure_row(const float* row, Index size) {
  Vector<float> total{}, largest{};
  for_vectors<float>(size, [&](Index k, Index count) HEED_INLINE_LAMBDA {
    const Vector<float> sizes = abs(load_first<float>(row + k, count));
    total += sizes;
    largest = max(largest, sizes);
  });
  return {sum_of_lanes(total), max_of_lanes(largest)};
}

void add_sizes(const ColumnSizes& columns, const float* row, Index size, float factor) {
  for_vectors<float>(size, [&, to = columns](Index k, Index count) HEED_INLINE_LAMBDA {
    const auto at = [&](const float* numbers) HEED_INLINE_LAMBDA { return load_first<float>(numbers + k, count); };
    const Vector<float> sizes = abs(at(row)) * factor, excess = max(sizes - to.large, Vector<float>{});
    store_first(to.largest + k, max(at(to.largest), sizes), count);
    store_first(to.total + k, at(to.total) + sizes, count);
    store_first(to.large_rows + k, at(to.large_rows) + select(excess < 1.0F, excess, splat(1.0F)), count);
  });
}

}  // namespace

void add_weight_sizes(LayerKernels& table) {
  table.measure_row = measure_row;
  table.add_sizes = add_sizes;
}

}  // namespace heed::detail::HEED_ISA
