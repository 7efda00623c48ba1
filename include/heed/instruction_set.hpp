#pragma once

#include <string_view>

#include "heed/detail/export.hpp"

namespace heed {

// "avx512", "avx2" or "baseline": the best that the processor has, capped by the environment variable HEED_ISA.
HEED_API std::string_view instruction_set();

}  // namespace heed
