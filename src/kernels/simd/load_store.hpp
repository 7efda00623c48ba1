// Loads and stores of one register, which widen and narrow the 16-bit types.
#pragma once

#include <cstring>

#include "kernels/simd/bytes.hpp"
#include "kernels/simd/vector.hpp"

namespace heed::detail::HEED_ISA {

enum class Half : std::uint16_t {};
enum class Bfloat16 : std::uint16_t {};

using Shorts = LanesOf<std::uint16_t, float>;

HEED_INLINE Words<float> widen_bits(Shorts bits) {
#if HEED_X86_BYTES == 64
  return bits_as<Words<float>>(_mm512_cvtepu16_epi32(bits_as<__m256i>(bits)));
#elif HEED_X86_BYTES == 32
  return bits_as<Words<float>>(_mm256_cvtepu16_epi32(bits_as<__m128i>(bits)));
#else
  return convert<Words<float>>(bits);
#endif
}

HEED_INLINE Vector<float> widen(Bfloat16 /*type*/, Shorts bits) {
  return bits_as<Vector<float>>(widen_bits(bits) << 16);
}

HEED_INLINE Shorts narrow(Bfloat16 /*type*/, Vector<float> x) {
  const auto bits = bits_as<Words<float>>(x);
  const Words<float> nearest_even = bits + 0x7fff + ((bits >> 16) & 1);
  return convert<Shorts>(select(abs(x) <= kInfinity<float>, nearest_even, bits | 0x400000) >> 16);
}

HEED_INLINE Vector<float> widen(Half /*type*/, Shorts bits) {
#if HEED_X86_BYTES == 64
  return bits_as<Vector<float>>(_mm512_cvtph_ps(bits_as<__m256i>(bits)));
#elif HEED_X86_BYTES == 32
  return bits_as<Vector<float>>(_mm256_cvtph_ps(bits_as<__m128i>(bits)));
#else
  const Words<float> wide = widen_bits(bits);
  const Words<float> magnitude = wide & 0x7fff;
  const Words<float> normal = (magnitude << 13) + ((127 - 15) << 23);
  // The last place of 0.5f is 2^-24, the unit of a subnormal half.
  const auto subnormal = bits_as<Words<float>>(bits_as<Vector<float>>(magnitude | 0x3f000000) - 0.5f);
  const Words<float> finite = select(magnitude < 0x400, subnormal, normal);
  return bits_as<Vector<float>>(select(magnitude < 0x7c00, finite, normal | 0x7f800000) | ((wide & 0x8000) << 16));
#endif
}

HEED_INLINE Shorts narrow(Half /*type*/, Vector<float> x) {
#if HEED_X86_BYTES == 64
  return bits_as<Shorts>(_mm512_maskz_cvtps_ph(0xffff, bits_as<__m512>(x), _MM_FROUND_TO_NEAREST_INT));
#elif HEED_X86_BYTES == 32
  return bits_as<Shorts>(_mm256_cvtps_ph(bits_as<__m256>(x), _MM_FROUND_TO_NEAREST_INT));
#else
  const Vector<float> size = abs(x);
  const auto bits = bits_as<Words<float>>(size);
  Words<float> result = (bits - ((127 - 15) << 23) + 0xfff + ((bits >> 13) & 1)) >> 13;
  result = select(size < 0x1p-14f, bits_as<Words<float>>(size + 0.5f) & 0x7ff, result);
  result = select(size < 65520.0f, result, splat<std::uint32_t>(0x7c00));
  result = select(size <= kInfinity<float>, result, splat<std::uint32_t>(0x7e00));
  return convert<Shorts>(result | ((bits_as<Words<float>>(x) >> 16) & 0x8000));
#endif
}

// Stored is T or, for float, a 16-bit type or int8. No alignment is needed.
template <class T, class Stored>
HEED_INLINE Vector<T> load_as(const Stored* from) {
  if constexpr (std::is_same_v<T, Stored>) {
#if HEED_X86_BYTES > 0 && !HEED_BUILT_IN_VECTORS  // a struct of integers would be copied in halves
    if constexpr (std::is_integral_v<T>) {
      return bits_as<Vector<T>>(HEED_MM_BITS(loadu)(reinterpret_cast<const IntegerRegister*>(from)));
    }
#endif
    Vector<T> x;
    std::memcpy(static_cast<void*>(&x), from, sizeof x);
    return x;
  } else if constexpr (std::is_same_v<Stored, std::int8_t>) {
    return convert<Vector<T>>(HEED_TARGET::load_bytes_as_int32(from));
  } else {
    Shorts bits;
    std::memcpy(&bits, from, sizeof bits);
    return widen(Stored{}, bits);
  }
}

template <class T>
HEED_INLINE Vector<T> load(const T* from) {
  return load_as<T>(from);
}

template <class Stored, class V>
HEED_INLINE void store(Stored* to, V x) {
  if constexpr (std::is_same_v<ElementOf<V>, Stored>) {
    std::memcpy(to, &x, sizeof x);
  } else {
    const Shorts bits = narrow(Stored{}, x);
    std::memcpy(to, &bits, sizeof bits);
  }
}

// The first `count` lanes, 1 <= count <= kLanes. The others are zero, and their memory is not touched.
template <class T, class Stored>
HEED_INLINE Vector<T> load_first(const Stored* from, Index count) {
  if (count == kLanes<T>) return load_as<T>(from);
  [[maybe_unused]] const Index bytes = count * Index{sizeof(Stored)};
  Stored lanes[kLanes<Stored>] = {};
#if HEED_X86_BYTES == 64
  _mm512_storeu_si512(lanes, _mm512_maskz_loadu_epi8((std::uint64_t{1} << bytes) - 1, from));
#else
#if HEED_X86_BYTES == 32
  if constexpr (sizeof(Stored) >= 4) {
    const auto wanted = bits_as<__m256i>(lane_numbers<std::int32_t>() < static_cast<std::int32_t>(bytes / 4));
    return bits_as<Vector<T>>(_mm256_maskload_ps(reinterpret_cast<const float*>(from), wanted));
  }
#endif
  HEED_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = lane < count ? from[lane] : Stored{};
#endif
  return load_as<T>(lanes);
}

template <class Stored, class V>
HEED_INLINE void store_first(Stored* to, V x, Index count) {
  if (count == kLanes<ElementOf<V>>) return store(to, x);
  Stored lanes[kLanes<Stored>] = {};
  store(lanes, x);
#if HEED_X86_BYTES == 64
  _mm512_mask_storeu_epi8(to, (std::uint64_t{1} << (count * Index{sizeof(Stored)})) - 1, _mm512_loadu_si512(lanes));
#else
  HEED_UNROLL for (int lane = 0; lane < kLanes<ElementOf<V>>; ++lane) {
    if (lane < count) to[lane] = lanes[lane];
  }
#endif
}

}  // namespace heed::detail::HEED_ISA
