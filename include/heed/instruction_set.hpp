#pragma once

#include <string_view>

namespace heed {

// "avx512", "avx2" or "baseline": the best that the processor has, capped by the environment variable HEED_ISA.
std::string_view instruction_set();

}  // namespace heed
