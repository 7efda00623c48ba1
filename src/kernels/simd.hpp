// One register of float or double, as a GCC and Clang vector. The only file that knows the instruction sets.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "matrix.hpp"

#if HEED_VECTOR_BYTES > 16
#include <immintrin.h>
#endif

#define HEED_UNROLL _Pragma("GCC unroll 32")

namespace heed::detail::HEED_ISA {

inline constexpr int kVectorBytes = HEED_VECTOR_BYTES;
#if HEED_VECTOR_BYTES == 64 || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

template <class T>
inline constexpr Index kLanes = kVectorBytes / sizeof(T);
template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kLargest = std::numeric_limits<T>::max();

template <class Element, Index Count>
struct VectorOf {
  typedef Element Type __attribute__((vector_size(Count * sizeof(Element))));  // NOLINT(modernize-use-using)
};
template <class T>
using Vector = typename VectorOf<T, kLanes<T>>::Type;
// One Element for each lane of a Vector<T>.
template <class Element, class T>
using LanesOf = typename VectorOf<Element, kLanes<T>>::Type;
template <class T>
using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
template <class T>
using Words = Vector<Word<T>>;
// For a vector, or for a single number, which lets the element-wise functions serve both.
template <class V, bool IsScalar = std::is_arithmetic_v<V>>
struct Parts {
  using Element = V;
  using Bits = Word<V>;
};
template <class V>
struct Parts<V, false> {
  using Element = std::decay_t<decltype(std::declval<V>()[0])>;
  using Bits = Words<Element>;
};
template <class V>
using ElementOf = typename Parts<V>::Element;

enum class Half : std::uint16_t {};
enum class Bfloat16 : std::uint16_t {};

template <class To, class From>
HEED_INLINE To bits_as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
HEED_INLINE Vector<T> splat(T value) {
  return value - Vector<T>{};
}

template <class T>
HEED_INLINE Vector<T> lane_numbers() {
  Vector<T> numbers{};
  HEED_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) numbers[lane] = static_cast<T>(lane);
  return numbers;
}

// b where either is NaN.
template <class V>
HEED_INLINE V max(V a, V b) {
#if HEED_VECTOR_BYTES == 64
  if constexpr (sizeof(a[0]) == 4) return _mm512_max_ps(a, b);
  if constexpr (sizeof(a[0]) == 8) return _mm512_max_pd(a, b);
#else
  return a > b ? a : b;
#endif
}

template <class V>
HEED_INLINE V abs(V x) {
  using Bits = typename Parts<V>::Bits;
  return bits_as<V>(bits_as<Bits>(x) & ~bits_as<Bits>(-V{}));
}

// ---- 16-bit storage

using Shorts = LanesOf<std::uint16_t, float>;

HEED_INLINE Words<float> widen_bits(Shorts bits) {
#if HEED_VECTOR_BYTES == 64
  return bits_as<Words<float>>(_mm512_cvtepu16_epi32(bits_as<__m256i>(bits)));
#elif HEED_VECTOR_BYTES == 32
  return bits_as<Words<float>>(_mm256_cvtepu16_epi32(bits_as<__m128i>(bits)));
#else
  return __builtin_convertvector(bits, Words<float>);
#endif
}

HEED_INLINE Vector<float> widen(Bfloat16 /*type*/, Shorts bits) {
  return bits_as<Vector<float>>(widen_bits(bits) << 16);
}

HEED_INLINE Shorts narrow(Bfloat16 /*type*/, Vector<float> x) {
  const auto bits = bits_as<Words<float>>(x);
  const Words<float> nearest_even = bits + 0x7fff + ((bits >> 16) & 1);
  return __builtin_convertvector((abs(x) <= kInfinity<float> ? nearest_even : bits | 0x400000) >> 16, Shorts);
}

HEED_INLINE Vector<float> widen(Half /*type*/, Shorts bits) {
#if HEED_VECTOR_BYTES == 64
  return _mm512_cvtph_ps(bits_as<__m256i>(bits));
#elif HEED_VECTOR_BYTES == 32
  return _mm256_cvtph_ps(bits_as<__m128i>(bits));
#else
  const Words<float> wide = widen_bits(bits);
  const Words<float> magnitude = wide & 0x7fff;
  const Words<float> normal = (magnitude << 13) + ((127 - 15) << 23);
  // The last place of 0.5f is 2^-24, the unit of a subnormal half.
  const auto subnormal = bits_as<Words<float>>(bits_as<Vector<float>>(magnitude | 0x3f000000) - 0.5f);
  const Words<float> finite = magnitude < 0x400 ? subnormal : normal;
  return bits_as<Vector<float>>((magnitude < 0x7c00 ? finite : normal | 0x7f800000) | ((wide & 0x8000) << 16));
#endif
}

HEED_INLINE Shorts narrow(Half /*type*/, Vector<float> x) {
#if HEED_VECTOR_BYTES == 64
  return bits_as<Shorts>(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
#elif HEED_VECTOR_BYTES == 32
  return bits_as<Shorts>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#else
  const Vector<float> size = abs(x);
  const auto bits = bits_as<Words<float>>(size);
  Words<float> result = (bits - ((127 - 15) << 23) + 0xfff + ((bits >> 13) & 1)) >> 13;
  result = size < 0x1p-14f ? bits_as<Words<float>>(size + 0.5f) & 0x7ff : result;
  result = size < 65520.0f ? result : splat<std::uint32_t>(0x7c00);
  result = size <= kInfinity<float> ? result : splat<std::uint32_t>(0x7e00);
  return __builtin_convertvector(result | ((bits_as<Words<float>>(x) >> 16) & 0x8000), Shorts);
#endif
}

// ---- Memory. Stored is T or, for float, a 16-bit type. No alignment is needed.

template <class T, class Stored>
HEED_INLINE Vector<T> load_as(const Stored* from) {
  if constexpr (std::is_same_v<T, Stored>) {
    Vector<T> x;
    std::memcpy(&x, from, sizeof x);
    return x;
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
#if HEED_VECTOR_BYTES == 64
  _mm512_storeu_si512(lanes, _mm512_maskz_loadu_epi8((std::uint64_t{1} << bytes) - 1, from));
#else
#if HEED_VECTOR_BYTES == 32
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
#if HEED_VECTOR_BYTES == 64
  _mm512_mask_storeu_epi8(to, (std::uint64_t{1} << (count * Index{sizeof(Stored)})) - 1, _mm512_loadu_si512(lanes));
#else
  HEED_UNROLL for (int lane = 0; lane < kLanes<ElementOf<V>>; ++lane) {
    if (lane < count) to[lane] = lanes[lane];
  }
#endif
}

// ---- Across lanes

// Sees a and b as 2 × 2 blocks of Span lanes, and swaps the blocks off the diagonal.
template <int Span, class V, int... Lane>
HEED_INLINE void swap_blocks(V& a, V& b, std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int kCount = sizeof...(Lane);
#ifdef __clang__
  const V low = __builtin_shufflevector(a, b, ((Lane & Span) != 0 ? kCount + Lane - Span : Lane)...);
  b = __builtin_shufflevector(a, b, ((Lane & Span) != 0 ? kCount + Lane : Lane + Span)...);
#else
  const V low = __builtin_shuffle(a, b, Words<ElementOf<V>>{((Lane & Span) != 0 ? kCount + Lane - Span : Lane)...});
  b = __builtin_shuffle(a, b, Words<ElementOf<V>>{((Lane & Span) != 0 ? kCount + Lane : Lane + Span)...});
#endif
  a = low;
}

template <int Span, class V>
HEED_INLINE void swap_blocks(V& a, V& b) {
  swap_blocks<Span>(a, b, std::make_integer_sequence<int, kLanes<ElementOf<V>>>{});
}

// rows: kLanes vectors.
template <class V, int Span = kLanes<ElementOf<V>> / 2>
HEED_INLINE void transpose(V* rows) {
  HEED_UNROLL for (int i = 0; i < kLanes<ElementOf<V>>; ++i) {
    if ((i & Span) == 0) swap_blocks<Span>(rows[i], rows[i + Span]);
  }
  if constexpr (Span > 1) transpose<V, Span / 2>(rows);
}

// Lane i of the result is the sum of the lanes of rows[i].
template <class V, int Span = 1>
HEED_INLINE V sum_each(const V* rows) {
  if constexpr (Span == kLanes<ElementOf<V>>) {
    return rows[0];
  } else {
    V a = sum_each<V, Span * 2>(rows);
    V b = sum_each<V, Span * 2>(rows + Span);
    swap_blocks<Span>(a, b);
    return a + b;
  }
}

// Every lane of the result is all lanes of x, combined.
template <class V, class Combine, int Span = kLanes<ElementOf<V>> / 2>
HEED_INLINE V across_lanes(V x, Combine combine) {
  V other = x;
  swap_blocks<Span>(x, other);
  if constexpr (Span > 1) return across_lanes<V, Combine, Span / 2>(combine(x, other), combine);
  return combine(x, other);
}

template <class V>
HEED_INLINE ElementOf<V> sum_of_lanes(V x) {
  return across_lanes(x, [](V a, V b) { return a + b; })[0];
}

template <class V>
HEED_INLINE ElementOf<V> max_of_lanes(V x) {
  return across_lanes(x, [](V a, V b) { return max(a, b); })[0];
}

}  // namespace heed::detail::HEED_ISA
