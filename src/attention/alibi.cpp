#include <cmath>

#include "base/errors.hpp"
#include "heed/options.hpp"

namespace heed {

// For a power of two n, slope k is 2^(-8k/n). Further heads take the slopes of 2n heads that lie in between.
std::vector<double> alibi_slopes(Index heads) {
  if (heads < 1) detail::refuse("heads is ", heads, ", but must be at least 1");
  const double power = std::exp2(std::floor(std::log2(static_cast<double>(heads))));
  std::vector<double> slopes(static_cast<std::size_t>(heads));
  double k = 0;
  for (double& slope : slopes) {
    ++k;
    slope = std::exp2(-8 * (k <= power ? k : k - power - 0.5) / power);
  }
  return slopes;
}

}  // namespace heed
