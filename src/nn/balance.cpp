#include "nn/balance.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "base/float_modes.hpp"
#include "kernels/table.hpp"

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

Balance::Balance(Index inputs) : columns_(static_cast<std::size_t>(kMeasures * inputs)) {}

void Balance::add(const Matrix& rows) {
  constexpr Index kRowsAtOnce = 16;
  const DefaultFloatModes modes;
  Eigen::Map<Eigen::ArrayXXf> measures(columns_.data(), rows.cols, kMeasures);
  Eigen::ArrayXXf some(rows.cols, smaller(rows.rows, kRowsAtOnce));
  const auto include = [&](const auto& sizes) {
    measures.col(kLargest) = measures.col(kLargest).max(sizes);
    measures.col(kTotal) += sizes;
    measures.col(kLargeRows) += (sizes - kStandsOut).max(0).min(1);
    ++rows_;
  };
  for (Index piece = 0; piece * kRowsAtOnce < rows.rows; ++piece) {
    const Range part = Range{0, rows.rows}.piece(piece, kRowsAtOnce);
    kernels_for(Type::float32).copy(rows.row_block(part), row_major(some.data(), part.size(), rows.cols, rows.cols));
    for (Index r = 0; r < part.size(); ++r) {
      const auto sizes = some.col(r).abs();
      const float total = sizes.sum(), mean = total / static_cast<float>(rows.cols);
      if (total == 0) continue;
      if (!std::isnormal(mean)) {
        include(Eigen::ArrayXf::Ones(rows.cols));  // It counts as even, so that none of its weights is taken for zero.
      } else if (sizes.maxCoeff() == total) {
        measures.col(kLone) = measures.col(kLone).max(sizes);
      } else {
        include(sizes * (1 / mean));
        sum_of_means_ += mean;
      }
    }
  }
}

// Weights grow only until the largest has the usual size, and shrink only if they are large in most rows. So a few
// large weights among small ones move nothing.
std::vector<float> Balance::factors() const {
  const DefaultFloatModes modes;
  const std::size_t inputs = columns_.size() / kMeasures;
  const auto measure = [&](Measure which) {
    return std::vector<float>(&columns_[which * inputs], &columns_[which * inputs] + inputs);
  };
  if (sum_of_means_ == 0) return {};
  std::vector<float> largest = measure(kLargest);
  const std::vector<float> total = measure(kTotal), large_rows = measure(kLargeRows), lone = measure(kLone);
  const float usual_largest = median_of_positive(largest), usual_total = median_of_positive(total);
  std::vector<float> factors(inputs);
  for (std::size_t k = 0; k < inputs; ++k) {
    if (lone[k] > 0)
      largest[k] = std::max({largest[k], static_cast<float>(lone[k] * rows_ / sum_of_means_), 1 / kWidestRatio});
    const float small = largest[k] / usual_largest, large = total[k] / usual_total;
    const bool is_large = large > kStandsOut && 2 * large_rows[k] > static_cast<float>(rows_);
    const float ratio = small < 1 / kStandsOut ? small : is_large ? large : 1;
    const auto exponent = static_cast<int>(std::lround(std::log2(std::clamp(ratio, 1 / kWidestRatio, kWidestRatio))));
    factors[k] = largest[k] == 0 ? 0 : std::ldexp(1.0F, exponent);
  }
  if (std::all_of(factors.begin(), factors.end(), [](float factor) { return factor == 1; })) return {};
  const float greatest = *std::max_element(factors.begin(), factors.end());
  for (float& factor : factors) factor /= greatest;  // so that no input overflows
  return factors;
}

}  // namespace heed::detail
