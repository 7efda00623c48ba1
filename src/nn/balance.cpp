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

Balance::Balance(Index inputs) : largest_(static_cast<std::size_t>(inputs)), total_(largest_) {}

void Balance::add(const Matrix& rows) {
  constexpr Index kRowsAtOnce = 16;
  const DefaultFloatModes modes;
  Eigen::Map<Eigen::ArrayXf> largest(largest_.data(), rows.cols), total(total_.data(), rows.cols);
  Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor> some(rows.cols, smaller(rows.rows, kRowsAtOnce));
  const auto include = [&](const auto& sizes) {
    largest = largest.max(sizes);
    total += sizes;
  };
  for (Index piece = 0; piece * kRowsAtOnce < rows.rows; ++piece) {
    const Range part = Range{0, rows.rows}.piece(piece, kRowsAtOnce);
    kernels_for(Type::float32).copy(rows.row_block(part), row_major(some.data(), part.size(), rows.cols, rows.cols));
    for (Index r = 0; r < part.size(); ++r) {
      const auto sizes = some.col(r).abs();
      const float mean = sizes.mean();
      if (mean == 0) continue;
      // A row that cannot be measured counts as even, so that none of its weights is taken for zero.
      std::isnormal(mean) ? include(sizes * (1 / mean)) : include(Eigen::ArrayXf::Ones(rows.cols));
    }
  }
}

// Weights grow only until the largest has the usual size, and shrink only if they are large throughout. So a few large
// weights among small ones move nothing.
std::vector<float> Balance::factors() const {
  const DefaultFloatModes modes;
  const float usual_largest = median_of_positive(largest_), usual_total = median_of_positive(total_);
  if (usual_largest == 0) return {};
  std::vector<float> factors(largest_.size());
  for (std::size_t k = 0; k < factors.size(); ++k) {
    const float small = largest_[k] / usual_largest, large = total_[k] / usual_total;
    const float ratio = small < 1 / kStandsOut ? small : large > kStandsOut ? large : 1;
    const auto exponent = static_cast<int>(std::lround(std::log2(std::clamp(ratio, 1 / kWidestRatio, kWidestRatio))));
    factors[k] = largest_[k] == 0 ? 0 : std::ldexp(1.0F, exponent);
  }
  if (std::all_of(factors.begin(), factors.end(), [](float factor) { return factor == 1; })) return {};
  const float greatest = *std::max_element(factors.begin(), factors.end());
  for (float& factor : factors) factor /= greatest;  // so that no input overflows
  return factors;
}

}  // namespace heed::detail
