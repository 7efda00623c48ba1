// Bytes in registers: widening and narrowing and, with VNNI, their products summed in 32 bits.
#pragma once

#include <cstring>

#include "kernels/simd/integers.hpp"

namespace heed::detail::HEED_TARGET {

// One signed byte for each 32-bit lane.
HEED_INLINE Pairs load_bytes_as_int32(const std::int8_t* from) {
#if HEED_X86_BYTES == 64
  return bits_as<Pairs>(_mm512_cvtepi8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#elif HEED_X86_BYTES == 32
  return bits_as<Pairs>(_mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
#elif HEED_X86_BYTES == 16
  std::int32_t bytes = 0;
  std::memcpy(&bytes, from, sizeof bytes);
  const __m128i twice = _mm_unpacklo_epi8(_mm_cvtsi32_si128(bytes), _mm_cvtsi32_si128(bytes));
  return bits_as<Pairs>(_mm_unpacklo_epi16(twice, twice)) >> 24;
#else
  return from_lanes<std::int32_t>([from](int lane) HEED_INLINE_LAMBDA { return from[lane]; });
#endif
}

// Two signed bytes for each lane, as int16.
HEED_INLINE Pairs load_bytes_as_pairs(const std::int8_t* from) {
#if HEED_X86_BYTES == 64
  return bits_as<Pairs>(_mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
#elif HEED_X86_BYTES == 32
  return bits_as<Pairs>(_mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#elif HEED_X86_BYTES == 16
  const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(from));
  return bits_as<Pairs>(_mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8));
#else
  LanesOf<std::int8_t, std::int16_t> bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return bits_as<Pairs>(convert<Vector<std::int16_t> >(bytes));
#endif
}

// Each lane as an int8 or int16, if it fits.
template <class Integer>
HEED_INLINE void store_narrowed(Integer* to, Pairs x) {
#if HEED_X86_BYTES == 64
  if constexpr (sizeof(Integer) == 1)
    return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(bits_as<__m512i>(x)));
  return _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtepi32_epi16(bits_as<__m512i>(x)));
#elif HEED_X86_BYTES == 32
  const __m128i shorts =
      _mm_packs_epi32(_mm256_castsi256_si128(bits_as<__m256i>(x)), _mm256_extracti128_si256(bits_as<__m256i>(x), 1));
  if constexpr (sizeof(Integer) == 1)
    return _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packs_epi16(shorts, shorts));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), shorts);
#else
  const auto narrow = convert<LanesOf<Integer, float> >(x);
  std::memcpy(to, &narrow, sizeof narrow);
#endif
}

#ifdef HEED_HAS_VNNI
// sum + the four products of a's unsigned bytes with b's signed ones, in each lane.
HEED_INLINE Pairs add_byte_products(Pairs sum, Pairs a, Pairs b) {
#if !HEED_BUILT_IN_VECTORS
  sum = Pairs({HEED_MM_VNNI(dpbusd)(sum.value.value, a.value.value, b.value.value)});
#elif HEED_X86_BYTES == 64
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#endif
  return sum;
}
#endif

}  // namespace heed::detail::HEED_TARGET
