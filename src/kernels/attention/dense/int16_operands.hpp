// These classes hold queries, keys and values as pairs of 16-bit integers. Each vector is scaled by its length, not by
// its largest element, so that by Cauchy-Schwarz no 32-bit sum of products can overflow.
#pragma once

#include "base/scratch.hpp"
#include "kernels/attention/query_block.hpp"
#include "kernels/simd/integers.hpp"
#include "kernels/simd/load_store.hpp"

namespace heed::detail::HEED_TARGET {

inline constexpr float kKeyLength = 32700;    // of a query and of a key, less what rounding may add
inline constexpr float kTopWeight = 16383;    // a tile's largest weight, so 64 weights are at most 8 times as long
inline constexpr float kValueLength = 16370;  // of one feature over a tile's values

inline constexpr float kToInteger = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
inline constexpr float kLeastSquare = 1e-30F;
inline constexpr float kMostSquare = 1e18F;

// Both have had kToInteger added.
HEED_INLINE Pairs paired(Vector<float> low, Vector<float> high) {
  return bits_as<Pairs>((bits_as<Words<float>>(low) & 0xffffU) | bits_as<Words<float>>(high) << 16);
}

// Returns the root of the largest lane of `top`, or infinity if `doubt`, a sum of the same squares, shows that one is
// NaN or too large.
HEED_INLINE float longest(Vector<float> top, Vector<float> doubt) {
  return sum_of_lanes(doubt) < kMostSquare ? ::sqrtf(max_of_lanes(top)) : kInfinity<float>;
}

// In queries and keys, feature f is paired with feature f + pair_count(d).
HEED_INLINE Index pair_count(Index d) { return (d + 1) / 2; }

struct Int16Queries {
  float scales[kBlockQueries<float>];  // what one step of each query stands for
  float longest;

  // `from` is d × step, and `to` is pair_count(d) × step.
  void set(const float* from, Index d, Index vectors, Index step, std::int32_t* to) {
    using V = Vector<float>;
    const Index half = pair_count(d);
    V top{}, doubt{};
    for (Index lane = 0; lane < vectors * kLanes<float>; lane += kLanes<float>) {
      const auto feature = [&](Index f) { return f < d ? load(from + f * step + lane) : V{}; };
      V low = splat(kLeastSquare), high{};
      for (Index f = 0; f < half; ++f) {
        low += feature(f) * feature(f);
        high += feature(f + half) * feature(f + half);
      }
      const V scale = sqrt(low + high) * (1 / kKeyLength), factor = 1.0F / scale;
      for (Index f = 0; f < half; ++f) {
        store(to + f * step + lane, paired(feature(f) * factor + kToInteger, feature(f + half) * factor + kToInteger));
      }
      store(scales + lane, scale);
      top = max(top, low + high);
      doubt += low + high;
    }
    longest = HEED_TARGET::longest(top, doubt);
  }
};

// This holds a tile of keys less their mean, since real keys have a large part in common, which would use up the bits.
class Int16Keys {
 public:
  Int16Keys(Index d, Scratch& scratch)
      : step(round_up(pair_count(d), kLanes<float>)),
        pairs(scratch.take<std::int32_t>(kTileKeys * step)),
        mean(scratch.take<float>(2 * step + kLanes<float>)),
        d_(d) {}

  // The rows of `keys` are filled up to whole vectors with zeros, and a vector may be read past each.
  void set(const MatrixOf<float>& keys) {
    using V = Vector<float>;
    constexpr Index kCount = kLanes<float>;
    V top{}, doubt = splat(centre_on_mean(keys) / kCount);
    const Index half = pair_count(d_), d = d_, pair_step = step;
    const float* const centres = mean;
    for (Index first = 0; first < keys.rows; first += kCount) {
      const auto key = [&](Index k) { return keys.row(smaller(first + k, keys.rows - 1)); };
      V each[kCount] = {};
      for (Index f = 0; f < d; f += kCount) {
        const V centre = load(centres + f);
        HEED_UNROLL for (Index k = 0; k < kCount; ++k) {
          const V x = load(key(k) + f) - centre;
          each[k] += x * x;
        }
      }
      const V squares = sum_each(each) + kLeastSquare, scale = sqrt(squares) * (1 / kKeyLength);
      float factors[kCount];
      store(factors, 1.0F / scale);
      store(scales + first, scale);
      top = max(top, squares);
      doubt += squares;
      for (Index f = 0; f < half; f += kCount) {
        const V low = load(centres + f), high = load(centres + half + f);
        std::int32_t* const to = pairs + first * pair_step + f;
        HEED_UNROLL for (Index k = 0; k < kCount; ++k) {
          store(to + k * pair_step, paired((load(key(k) + f) - low) * factors[k] + kToInteger,
                                           (load(key(k) + half + f) - high) * factors[k] + kToInteger));
        }
      }
    }
    longest = HEED_TARGET::longest(top, doubt);
  }

  const Index step;
  std::int32_t* const pairs;  // keys × step
  float* const mean;
  float scales[kTileKeys];
  float longest;
  bool is_centred;  // otherwise `mean` is zero

 private:
  // Adding the mean's product back costs a pass over the queries, which a short mean does not repay.
  // Returns the mean's square.
  float centre_on_mean(const MatrixOf<float>& keys) {
    using V = Vector<float>;
    constexpr Index kCount = kLanes<float>, kChains = 4;
    const float share = 1 / static_cast<float>(keys.rows);
    V squares[kChains] = {}, mean_squares{};
    for (Index f = 0; f < d_; f += kCount) {
      V sums[kChains] = {};
      const auto take = [&](Index chain, Index j) {
        const V x = load(keys.row(j) + f);
        sums[chain] += x;
        squares[chain] += x * x;
      };
      Index j = 0;
      for (; j + kChains <= keys.rows; j += kChains) {
        HEED_UNROLL for (Index k = 0; k < kChains; ++k) take(k, j + k);
      }
      for (; j < keys.rows; ++j) take(0, j);
      const V centre = ((sums[0] + sums[1]) + (sums[2] + sums[3])) * share;
      store(mean + f, centre);
      mean_squares += centre * centre;
    }
    const float mean_square = sum_of_lanes(mean_squares);
    is_centred = 8 * mean_square > sum_of_lanes((squares[0] + squares[1]) + (squares[2] + squares[3])) * share;
    for (Index f = is_centred ? round_up(d_, kCount) : 0; f < d_ + kCount; f += kCount) store(mean + f, V{});
    return mean_square;
  }

  Index d_;
};

// This holds a tile of values, with each one paired with the next, and a scale for each feature.
class Int16Values {
 public:
  Int16Values(Index v, Scratch& scratch)
      : step(round_up(v, kLanes<float>) + kLanes<float>),  // off the powers of two, which crowd the cache
        pairs(scratch.take<std::int32_t>(kTileKeys / 2 * step)),
        scales(scratch.take<float>(step)) {}

  // The rows of `values` are filled up to whole vectors with zeros.
  void set(const MatrixOf<float>& values) {
    using V = Vector<float>;
    constexpr Index kCount = kLanes<float>;
    const Index pair_step = step;
    float* const squares = scales;
    for (Index f = 0; f < values.cols; f += kCount) store(squares + f, splat(kLeastSquare));
    V shortest = splat(-kInfinity<float>), total{};  // negated, to use max
    for (Index first = 0; first < values.rows; first += kCount) {
      const Index count = smaller(kCount, values.rows - first);
      V each[kCount] = {};
      for (Index f = 0; f < values.cols; f += kCount) {
        V sums[2] = {load(squares + f), V{}};
        HEED_UNROLL for (Index k = 0; k < kCount; ++k) {
          const V x = k < count ? load(values.row(first + k) + f) : V{};
          each[k] += x * x;
          sums[k % 2] += x * x;
        }
        store(squares + f, sums[0] + sums[1]);
      }
      const V lengths = sum_each(each);
      shortest = select(lane_numbers<float>() < static_cast<float>(count), max(shortest, -lengths), shortest);
      total += lengths;
    }
    const float least = -max_of_lanes(shortest), sum = sum_of_lanes(total);
    spread =
        sum < kMostSquare && least > 1e-18F ? ::sqrtf(sum / static_cast<float>(values.rows) / least) : kInfinity<float>;

    for (Index f = 0; f < values.cols; f += kCount) {
      const V scale = sqrt(load(squares + f)) * (1 / kValueLength), factor = 1.0F / scale;
      store(scales + f, scale);
      std::int32_t* to = pairs + f;
      for (Index j = 0; j < values.rows; j += 2, to += pair_step) {
        const V next = j + 1 < values.rows ? load(values.row(j + 1) + f) : V{};
        store(to, paired(load(values.row(j) + f) * factor + kToInteger, next * factor + kToInteger));
      }
    }
  }

  const Index step;
  std::int32_t* const pairs;  // values / 2 × step
  float* const scales;
  float spread;  // the values' root mean square length over the shortest's, whose relative error grows by as much
};

}  // namespace heed::detail::HEED_TARGET
