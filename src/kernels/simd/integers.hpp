// Products of 16-bit integers, summed in 32 bits. Every target gives the same bits; with VNNI it is one instruction.
#pragma once

#include "kernels/simd/vector.hpp"

namespace heed::detail::HEED_TARGET {

using namespace HEED_ISA;

// Each lane holds two int16, or an int32 sum of their products.
using Pairs = Vector<std::int32_t>;

// sum + a.low * b.low + a.high * b.high, in each lane.
// In assembly, because GCC 12 copies the sum around the intrinsic, and reorders plain additions until registers spill.
HEED_INLINE Pairs add_pair_products(Pairs sum, Pairs a, Pairs b) {
#if HEED_X86_BYTES == 0
  const auto low = [](Pairs x) { return bits_as<Pairs>(bits_as<Words<float>>(x) << 16) >> 16; };
  sum += low(a) * low(b) + (a >> 16) * (b >> 16);
#elif !HEED_BUILT_IN_VECTORS && defined(HEED_HAS_VNNI)
  sum = Pairs({HEED_MM_VNNI(dpwssd)(sum.value.value, a.value.value, b.value.value)});
#elif !HEED_BUILT_IN_VECTORS
  sum += Pairs({HEED_MM(madd_epi16)(a.value.value, b.value.value)});
#elif defined(HEED_HAS_VNNI) && HEED_VECTOR_BYTES == 64
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(HEED_HAS_VNNI)
  __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif HEED_VECTOR_BYTES == 64
  __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(_mm512_madd_epi16(bits_as<__m512i>(a), bits_as<__m512i>(b))));
#elif HEED_VECTOR_BYTES == 32
  __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16(bits_as<__m256i>(a), bits_as<__m256i>(b))));
#else
  __asm__("paddd %1, %0" : "+x"(sum) : "x"(_mm_madd_epi16(bits_as<__m128i>(a), bits_as<__m128i>(b))));
#endif
  return sum;
}

}  // namespace heed::detail::HEED_TARGET
