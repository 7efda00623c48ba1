// One register of float or double, as a GCC and Clang vector.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/matrix.hpp"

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
template <class T>
inline constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();

template <class T>
HEED_INLINE bool is_finite(T x) {
  return x >= -kLargest<T> && x <= kLargest<T>;
}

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

HEED_INLINE Vector<float> sqrt(Vector<float> x) {
#if HEED_VECTOR_BYTES == 64
  return _mm512_sqrt_ps(x);
#elif HEED_VECTOR_BYTES == 32
  return _mm256_sqrt_ps(x);
#else
  HEED_UNROLL for (int lane = 0; lane < kLanes<float>; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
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
