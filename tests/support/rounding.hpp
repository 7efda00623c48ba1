#pragma once

#include <cfenv>

namespace heed::test {

// What `compute` returns under a rounding mode.
template <class Compute>
auto rounding(int mode, const Compute& compute) {
  std::fesetround(mode);
  auto result = compute();
  std::fesetround(FE_TONEAREST);
  return result;
}

}  // namespace heed::test
