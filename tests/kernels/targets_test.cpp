#include "kernels/targets.hpp"

#include <doctest/doctest.h>

#include <initializer_list>

namespace heed::detail {

TEST_CASE("a target is chosen only if the processor has every feature that it uses") {
  const auto gives = [](Features features, Target floats, Target integers) {
    return targets_for(features).floats == floats && targets_for(features).integers == integers;
  };
  constexpr Features kAll = kAvx2 | kFma | kF16c | kAvxVnni | kAvx512 | kAvx512Vnni;
  CHECK(gives(kAll, Target::avx512, Target::avx512_vnni));
  CHECK(gives(kAll & ~kAvx512Vnni, Target::avx512, Target::avx512));
  CHECK(gives(kAll & ~kAvx512, Target::avx2, Target::avx2_vnni));
  CHECK(gives(kAll & ~kAvx512 & ~kAvxVnni, Target::avx2, Target::avx2));
  for (const Features missing : {kAvx2, kFma, kF16c}) CHECK(gives(kAll & ~missing, Target::baseline, Target::baseline));
}

}  // namespace heed::detail
