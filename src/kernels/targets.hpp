// The forms in which kernels are compiled, as cmake/Kernels.cmake lists them. Each is a namespace.
// CMake names it for each compilation in the macro HEED_ISA, which is not the environment variable of that name.
#pragma once

#include "base/processor.hpp"

namespace heed::detail {

// All kernels exist for the first three. The others hold only integer kernels, for a processor with VNNI.
enum class Target { baseline, avx2, avx512, avx2_vnni, avx512_vnni };

struct Targets {
  Target floats, integers;
};

// The best that need no other features than these.
Targets targets_for(Features features);

// For this processor, capped by the environment variable HEED_ISA.
const Targets& targets_in_use();

// Whether the instructions that HEED_ISA names are really in use.
bool processor_reaches_cap();

}  // namespace heed::detail

// Declares a function that each target defines for itself, as in HEED_DECLARE_FOR_TARGETS(const Table& table()).
#define HEED_DECLARE_FOR_TARGETS(...) \
  namespace baseline {                \
  __VA_ARGS__;                        \
  }                                   \
  namespace avx2 {                    \
  __VA_ARGS__;                        \
  }                                   \
  namespace avx512 {                  \
  __VA_ARGS__;                        \
  }                                   \
  namespace avx2_vnni {               \
  __VA_ARGS__;                        \
  }                                   \
  namespace avx512_vnni {             \
  __VA_ARGS__;                        \
  }

// Calls such a function for the target in use: one from the float sources, or one from the integer sources.
#ifdef HEED_HAS_X86_KERNELS
#define HEED_CALL_BY_WIDTH(...)                                    \
  (targets_in_use().floats == Target::avx512 ? avx512::__VA_ARGS__ \
   : targets_in_use().floats == Target::avx2 ? avx2::__VA_ARGS__   \
                                             : baseline::__VA_ARGS__)
#define HEED_CALL_BY_INTEGER_FEATURES(...)                                     \
  (targets_in_use().integers == Target::avx512_vnni ? avx512_vnni::__VA_ARGS__ \
   : targets_in_use().integers == Target::avx2_vnni ? avx2_vnni::__VA_ARGS__   \
                                                    : HEED_CALL_BY_WIDTH(__VA_ARGS__))
#else
#define HEED_CALL_BY_WIDTH(...) (static_cast<void>(targets_in_use()), baseline::__VA_ARGS__)
#define HEED_CALL_BY_INTEGER_FEATURES(...) HEED_CALL_BY_WIDTH(__VA_ARGS__)
#endif
