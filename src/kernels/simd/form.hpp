// This folder takes one of three forms.
//   extensions  GCC's and Clang's vector types. The default
//   intrinsics  standard C++ with x86 intrinsics, as MSVC needs (HEED_SIMD_INTRINSICS)
//   plain       standard C++ alone, for any compiler (HEED_SIMD_PLAIN)
// Kernels are written against vector.hpp, and so compile in all three.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/bits.hpp"

// The width of the x86 registers for which intrinsics may be used, or 0.
#if !defined(HEED_SIMD_PLAIN) && defined(HEED_IS_X86_64)
#define HEED_X86_BYTES HEED_VECTOR_BYTES
#else
#define HEED_X86_BYTES 0
#endif

#if HEED_X86_BYTES > 16
#include <immintrin.h>
#elif HEED_X86_BYTES == 16
#include <emmintrin.h>
#endif

namespace heed::detail::HEED_ISA {

inline constexpr int kVectorBytes = HEED_VECTOR_BYTES;
#if HEED_VECTOR_BYTES == 64 || defined(__aarch64__) || defined(_M_ARM64)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

// Without x86's instructions, products of integers are plain loops, and slower than those of floats.
inline constexpr bool kIntegersAreFaster = HEED_X86_BYTES > 0;

template <class T>
using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

// Hides where a pointer came from, so that the compiler keeps it in a register instead of an offset in memory.
template <class T>
HEED_INLINE void keep_in_register([[maybe_unused]] T*& pointer) {
#if HEED_BUILT_IN_VECTORS
  __asm__("" : "+r"(pointer));
#endif
}

}  // namespace heed::detail::HEED_ISA
