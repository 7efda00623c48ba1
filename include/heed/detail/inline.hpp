#pragma once

// Kernels may call shared code only if it is HEED_INLINE or defined in a .cpp file. Otherwise the linker could keep an
// AVX-512 copy of it for everybody.
#if defined(__GNUC__) || defined(__clang__)
#define HEED_INLINE __attribute__((always_inline)) inline
#elif defined(_MSC_VER)
#define HEED_INLINE __forceinline
#else
#define HEED_INLINE inline
#endif
