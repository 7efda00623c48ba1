#include "nn/balance.hpp"

#include <algorithm>
#include <cmath>

#include "base/float_modes.hpp"
#include "kernels/table.hpp"
#include "nn/kernels/layer_kernels.hpp"

namespace heed::detail {
namespace {

constexpr float kStandsOut = 2;  // times the usual size, or that much smaller
constexpr float kWidestRatio = 0x1p40F;

float median_of_positive(std::vector<float> sizes) {
  sizes.erase(std::remove(sizes.begin(), sizes.end(), 0.0F), sizes.end());
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + static_cast<std::ptrdiff_t>(sizes.size() / 2);
  std::nth_element(sizes.begin(), middle, sizes.end());
  return *middle;
}

}  // namespace

Balance::Balance(Index inputs)
    : largest_(static_cast<std::size_t>(inputs)), total_(largest_), large_rows_(largest_), lone_(largest_) {}

void Balance::add(const Matrix& rows) {
  constexpr Index kRowsAtOnce = 16;
  const DefaultFloatModes modes;
  const LayerKernels& kernels = layer_kernels();
  const Index inputs = rows.cols;
  const ColumnSizes columns{largest_.data(), total_.data(), large_rows_.data(), kStandsOut};
  std::vector<float> copy(static_cast<std::size_t>(smaller(rows.rows, kRowsAtOnce) * inputs));
  for (Index r = 0; r < rows.rows; ++r) {
    if (r % kRowsAtOnce == 0) {
      const Matrix some = rows.row_block(Range{r, rows.rows}.piece(0, kRowsAtOnce));
      kernels_for(Type::float32).copy(some, row_major(copy.data(), some.rows, inputs, inputs));
    }
    float* const row = copy.data() + r % kRowsAtOnce * inputs;
    const WeightSizes sizes = kernels.measure_row(row, inputs);
    const float mean = sizes.total / static_cast<float>(inputs);
    if (sizes.total == 0) continue;
    if (std::isnormal(mean) && sizes.largest == sizes.total) {
      for (std::size_t k = 0; k < lone_.size(); ++k) lone_[k] = std::max(lone_[k], std::abs(row[k]));
      continue;
    }
    // A row that cannot be measured counts as even, so that none of its weights is taken for zero.
    if (!std::isnormal(mean)) std::fill_n(row, inputs, 1.0F);
    kernels.add_sizes(columns, row, inputs, std::isnormal(mean) ? 1 / mean : 1);
    sum_of_means_ += std::isnormal(mean) ? mean : 0;
    ++rows_;
  }
}

// Weights grow or shrink only until the largest has the usual size. Shrinking them further would round them more
// coarsely, and their neighbours no more finely. They shrink only if they are large in most rows, so a few large
// weights among small ones move nothing.
std::vector<float> Balance::factors() const {
  const DefaultFloatModes modes;
  if (sum_of_means_ == 0) return {};
  const float usual_largest = median_of_positive(largest_), usual_total = median_of_positive(total_);
  std::vector<float> factors(largest_.size());
  for (std::size_t k = 0; k < factors.size(); ++k) {
    const float lone = std::max(static_cast<float>(lone_[k] * rows_ / sum_of_means_), 1 / kWidestRatio);
    const float largest = lone_[k] > 0 ? std::max(largest_[k], lone) : largest_[k];
    const float peak = largest / usual_largest, large = std::min(peak, total_[k] / usual_total);
    const bool is_large = large > kStandsOut && 2 * large_rows_[k] > static_cast<float>(rows_);
    const float ratio = peak < 1 / kStandsOut ? peak : is_large ? large : 1;
    const auto exponent = static_cast<int>(std::lround(std::log2(std::clamp(ratio, 1 / kWidestRatio, kWidestRatio))));
    factors[k] = largest == 0 ? 0 : std::ldexp(1.0F, exponent);
  }
  if (std::all_of(factors.begin(), factors.end(), [](float factor) { return factor == 1; })) return {};
  const float greatest = *std::max_element(factors.begin(), factors.end());
  for (float& factor : factors) factor /= greatest;  // so that no input overflows
  return factors;
}

}  // namespace heed::detail
