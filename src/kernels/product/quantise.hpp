// Floats to integers, a block at a time. A block that holds NaN or Inf gets the scale NaN.
#pragma once

#include "kernels/simd/bytes.hpp"
#include "kernels/simd/for_vectors.hpp"

namespace heed::detail::HEED_INTEGER_ISA {

// The factor that turns a block into integers. each(f) calls f on every register of the block, and `sum` and `largest`
// finish a reduction: across the lanes for a row, and not at all where each lane is a column.
// An int16 block is no longer than the root of 2³¹, so no sum of products of two can overflow.
template <class Integer, class Each, class Sum, class Largest>
HEED_INLINE Vector<float> integer_factor(Each each, Sum sum, Largest largest) {
  using V = Vector<float>;
  V top = splat(1e-30F);  // keeps the factor finite
  V trouble{};
  each([&](V x) __attribute__((always_inline)) {
    top = max(abs(x), top);
    if constexpr (sizeof(Integer) == 1) trouble += x * 0.0F;
  });
  if constexpr (sizeof(Integer) == 1) return 127.0F / largest(top) + sum(trouble);

  const V inverse = 1.0F / largest(top);
  V squares{};
  each([&](V x) __attribute__((always_inline)) { squares += x * inverse * (x * inverse); });
  squares = sum(squares);
  V length;
  HEED_UNROLL for (int lane = 0; lane < kLanes<float>; ++lane) length[lane] = __builtin_sqrtf(squares[lane]);
  return inverse * (46300.0F / max(splat(46300.0F / 32767), length));
}

// The nearest integers to x · factor. NaN gives any.
HEED_INLINE Pairs nearest_integers(Vector<float> x, Vector<float> factor) {
  constexpr float kRounder = 0x1.8p23F;
  return bits_as<Pairs>(bits_as<Words<float>>(x * factor + kRounder) - bits_as<std::uint32_t>(kRounder));
}

// What a block of a row's integers stands for, and where its sums start.
struct BlockScale {
  float scale;
  std::int32_t start;
};

// Writes whole registers, filled up with zeros. `Offset` is that of the weights which the row will meet.
template <int Offset, class Integer>
HEED_INLINE BlockScale quantise_block(const float* from, Index count, Integer* to) {
  using V = Vector<float>;
  const auto add = [](auto a, auto b) { return a + b; };
  const V factor = integer_factor<Integer>(
      [&](auto f) __attribute__((always_inline)) {
        for_vectors<float>(
            count, [&](Index k, Index lanes) __attribute__((always_inline)) { f(load_first<float>(from + k, lanes)); });
      },
      [&](V x) { return across_lanes(x, add); }, [](V x) { return splat(max_of_lanes(x)); });
  Words<float> total{};
  for_vectors<float>(
      count, [&](Index k, Index lanes) __attribute__((always_inline)) {
        const Pairs wide = nearest_integers(load_first<float>(from + k, lanes), factor);
        const auto narrow = __builtin_convertvector(__builtin_convertvector(wide, Shorts), LanesOf<Integer, float>);
        std::memcpy(to + k, &narrow, sizeof narrow);
        total += bits_as<Words<float>>(wide);
      });
  return {1 / factor[0], static_cast<std::int32_t>(0U - Offset * sum_of_lanes(total))};
}

}  // namespace heed::detail::HEED_INTEGER_ISA
