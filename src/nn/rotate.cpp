#include "heed/rotate.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "nn/kernels/layer_kernels.hpp"
#include "nn/row_blocks.hpp"

namespace heed::detail {
namespace {

// Here an angle is still right to 1e-4.
constexpr Index kFarthestPosition = Index{1} << 40;

void check_at_least(const char* name, double value, double least) {
  if (value >= least && std::isfinite(value)) return;
  refuse("the rotary ", name, " is ", value, ", but must be finite and at least ", least);
}

// Whole turns of each pair, from one position to the next.
std::vector<double> turns_of(const Rotary& rotary, Index pairs) {
  std::vector<double> turns(static_cast<std::size_t>(pairs));
  const double ratio = std::pow(rotary.base, -1 / static_cast<double>(larger(pairs, 1)));
  double speed = 0.15915494309189535;  // 1 / 2π
  for (double& turn : turns) {
    double kept = 0;
    if (const auto& scaling = rotary.llama3) {
      const double low = scaling->low_frequency_factor, high = scaling->high_frequency_factor;
      kept = std::clamp((speed * static_cast<double>(scaling->original_length) - low) / (high - low), 0.0, 1.0);
    }
    turn = speed * (kept + (1 - kept) / rotary.factor);
    speed *= ratio;
  }
  return turns;
}

std::vector<double> signed_positions(const Positions& positions, Index rows, double sign) {
  if (positions.each && static_cast<Index>(positions.each->size()) != rows) {
    refuse("there are ", positions.each->size(), " positions for ", rows, " rows");
  }
  std::vector<double> result(static_cast<std::size_t>(rows));
  for (std::size_t i = 0; i < result.size(); ++i) {
    const Index position = positions.each ? (*positions.each)[i] : positions.first + static_cast<Index>(i);
    if (position < -kFarthestPosition || position > kFarthestPosition) {
      refuse("the position of row ", i, " is ", position, ", beyond ±", kFarthestPosition);
    }
    result[i] = sign * static_cast<double>(position);
  }
  return result;
}

}  // namespace

void check_rotary(const Rotary& rotary, Index head_width) {
  const Index width = rotary.width.value_or(head_width);
  if (width < 0 || width > head_width || width % 2 != 0) {
    refuse("the rotary width is ", width, ", but must be even and within a head's ", head_width, " features");
  }
  check_at_least("base", rotary.base, 1);
  check_at_least("factor", rotary.factor, 1e-3);
  if (!rotary.llama3) return;
  check_at_least("original_length", static_cast<double>(rotary.llama3->original_length), 1);
  check_at_least("low_frequency_factor", rotary.llama3->low_frequency_factor, 0);
  check_at_least("high_frequency_factor", rotary.llama3->high_frequency_factor, 0);
  if (rotary.llama3->high_frequency_factor <= rotary.llama3->low_frequency_factor) {
    refuse("the rotary high_frequency_factor must be above the low_frequency_factor");
  }
}

void rotate(const Tensor& y, const Tensor& x, const Positions& positions, const RotateOptions& options, bool inverse) {
  const DefaultFloatModes modes;
  check_row_operands({{"output", y}}, {{"X", x}});
  const Index head_width = head_width_of(x, options.heads);
  check_rotary(options.rotary, head_width);
  const Index pairs = options.rotary.width.value_or(head_width) / 2;
  const std::vector<double> turns = turns_of(options.rotary, pairs);
  const std::vector<double> places = signed_positions(positions, x.shape[2], inverse ? -1 : 1);
  const RotationTerms rotation{head_width, pairs, options.rotary.pairing == Pairing::kNeighbours, turns.data()};
  with_arithmetic(x, [&](auto zero) {
    using T = decltype(zero);
    for_row_blocks<T>(std::array{matrix_of(y), matrix_of(x)}, 1, options.executor, [&](Range rows, const auto& blocks) {
      part_kernels<T>().rotate(rotation, blocks[0], blocks[1], places.data() + rows.begin);
    });
  });
}

}  // namespace heed::detail
