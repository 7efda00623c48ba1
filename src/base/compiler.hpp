// What compilers spell in different ways. clang-cl counts as Clang.
#pragma once

#include "heed/detail/inline.hpp"

#if defined(__GNUC__) || defined(__clang__)
#define HEED_HAS_GNU_EXTENSIONS
#define HEED_INLINE_LAMBDA __attribute__((always_inline))
#define HEED_NOINLINE __attribute__((noinline))
#define HEED_COLD __attribute__((noinline, cold))
#define HEED_PRAGMA(text) _Pragma(#text)
#define HEED_UNROLL_BY(count) HEED_PRAGMA(GCC unroll count)
#define HEED_RESTRICT __restrict
#elif defined(_MSC_VER)
#define HEED_INLINE_LAMBDA [[msvc::forceinline]]
#define HEED_NOINLINE __declspec(noinline)
#define HEED_COLD __declspec(noinline)
#define HEED_UNROLL_BY(count)  // It has no such pragma, and unrolls short loops of fixed length unasked.
#define HEED_RESTRICT __restrict
#else
#define HEED_INLINE_LAMBDA
#define HEED_NOINLINE
#define HEED_COLD
#define HEED_UNROLL_BY(count)
#define HEED_RESTRICT
#endif
#define HEED_UNROLL HEED_UNROLL_BY(32)
#define HEED_NO_UNROLL HEED_UNROLL_BY(1)

// Whether kernels use vector types, built-in functions and assembly. cmake/Simd.cmake chooses.
#if defined(HEED_SIMD_INTRINSICS) || defined(HEED_SIMD_PLAIN)
#define HEED_BUILT_IN_VECTORS 0
#else
#define HEED_BUILT_IN_VECTORS 1
#endif

// ARM64EC defines the macros of x86-64 too.
#if (defined(__x86_64__) || defined(_M_X64)) && !defined(_M_ARM64EC)
#define HEED_IS_X86_64
#endif
