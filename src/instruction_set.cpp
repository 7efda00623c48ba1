#include "heed/instruction_set.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "kernels.hpp"

namespace heed {
namespace {

enum InstructionSet { kBaseline, kAvx2, kAvx512 };
constexpr std::string_view kNames[] = {"baseline", "avx2", "avx512"};

// The features are those that cmake/Kernels.cmake switches on. The builtin also asks whether the operating system saves
// the wide registers. F16C has no name in every compiler, and every processor with AVX2 and FMA has it.
InstructionSet best_supported() {
#ifdef HEED_HAS_X86_KERNELS
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return kBaseline;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 ? kAvx512 : kAvx2;
#else
  return kBaseline;
#endif
}

InstructionSet choose() {
  const InstructionSet best = best_supported();
  const char* cap = std::getenv("HEED_ISA");
  if (cap == nullptr || *cap == '\0') return best;
  for (const InstructionSet set : {kBaseline, kAvx2, kAvx512}) {
    if (kNames[set] == cap) return set < best ? set : best;
  }
  throw std::invalid_argument("heed: HEED_ISA is \"" + std::string(cap) + "\", but must be baseline, avx2 or avx512");
}

InstructionSet chosen() {
  static const InstructionSet set = choose();
  return set;
}

}  // namespace

std::string_view instruction_set() { return kNames[chosen()]; }

// Measured on decoding: they cost Zen 4 a fifth of its speed, and help Skylake.
bool detail::streams_best_unaided() {
#ifdef HEED_HAS_X86_KERNELS
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

const detail::Kernels& detail::kernels_for(Type type) {
  [[maybe_unused]] const InstructionSet set = chosen();
#ifdef HEED_HAS_X86_KERNELS
  if (set == kAvx512) return avx512::kernels_for(type);
  if (set == kAvx2) return avx2::kernels_for(type);
#endif
  return baseline::kernels_for(type);
}

}  // namespace heed
