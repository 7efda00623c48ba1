// The softmax and its weighted sum of values are taken a tile at a time. Each lane is a softmax of its own in the tiled
// kernel; in the decoding kernel all lanes hold the same maximum.
#pragma once

#include "kernels/attention/head.hpp"
#include "kernels/simd/exponential.hpp"
#include "kernels/simd/load_store.hpp"

namespace heed::detail::HEED_ISA {

// Weights are kept this much too large. The smallest ones times a value are then still normal numbers, which the
// processor multiplies at full speed. The factor cancels in take_means.
inline constexpr Index kBoost = Index{1} << 24;

// After this many tiles the recent sums are folded into the settled ones, so that no chain of roundings grows long.
inline constexpr Index kSettleTiles = 32;

template <class T>
struct Survey {
  Vector<T> maximum;
  Vector<T> squares;  // not finite if a number is NaN, or large enough to overflow in later steps
};

// This reads `count` vectors, `step` apart.
template <class T>
HEED_INLINE Survey<T> survey(const T* x, Index count, Index step) {
  constexpr int kChains = 4;
  Survey<T> chains[kChains];
  HEED_UNROLL for (auto& chain : chains) chain = {splat(-kInfinity<T>), Vector<T>{}};
  const auto take = [&](Survey<T>& chain, Vector<T> next) {
    chain = {max(chain.maximum, next), chain.squares + next * next};
  };
  for (; count >= kChains; count -= kChains, x += kChains * step) {
    HEED_UNROLL for (int i = 0; i < kChains; ++i) take(chains[i], load(x + i * step));
  }
  for (; count > 0; --count, x += step) take(chains[0], load(x));
  return {max(max(chains[0].maximum, chains[1].maximum), max(chains[2].maximum, chains[3].maximum)),
          (chains[0].squares + chains[1].squares) + (chains[2].squares + chains[3].squares)};
}

// The weighted sums of values lie outside: `count` vectors, `step` apart, in a recent and a settled buffer.
template <class T>
struct RunningSoftmax {
  using V = Vector<T>;
  V maximum, sum;
  V settled_maximum, settled_sum;

  // A sink is a score that was met before any key, or -inf.
  HEED_INLINE void start(V sink) {
    // The maximum is never -inf, or a lane that has seen no key would subtract it from itself.
    maximum = settled_maximum = max(sink, splat(-kLargest<T>));
    sum = select(sink == maximum, splat(T(kBoost)), V{});
    settled_sum = V{};
  }

  // Returns the factor by which everything summed so far must shrink.
  HEED_INLINE V raise(V tile_maximum) {
    const V before = maximum;
    maximum = max(tile_maximum, before);
    const V keep = exp(before - maximum);
    sum *= keep;
    return keep;
  }

  // Turns scores into boosted weights.
  HEED_INLINE void weigh(T* scores, Index count, Index step) {
    const V top = maximum;
    V tile_sum{};
    HEED_UNROLL_BY(4) for (; count > 0; --count, scores += step) {
      const V weight = exp<kBoost>(load(scores) - top);
      store(scores, weight);
      tile_sum += weight;
    }
    sum += tile_sum;
  }

  // Moves the recent sums into the settled ones. What rounding loses stays behind in the recent ones.
  void settle(T* recent, T* settled, Index count, Index step, bool first_time) {
    const V keep = exp(settled_maximum - maximum);
    const auto fold = [keep](V& lately, V& before) {
      const V kept = before * keep;
      before = kept + lately;
      lately -= before - kept;
    };
    fold(sum, settled_sum);
    for (Index at = 0; at < count * step; at += step) {
      V lately = load(recent + at), before = first_time ? V{} : load(settled + at);
      fold(lately, before);
      store(recent + at, lately);
      store(settled + at, before);
    }
    settled_maximum = maximum;
  }

  // Brings the settled sums back, so that `sum` and `recent` are the totals.
  void gather(T* recent, const T* settled, Index count, Index step) {
    const V keep = exp(settled_maximum - maximum);
    sum += settled_sum * keep;
    for (Index at = 0; at < count * step; at += step) store(recent + at, load(recent + at) + load(settled + at) * keep);
  }
};

// Divides the totals by `total_weight`; where that is 0, no key was seen. Returns NaN in the lanes where anything is
// not finite, and 0 in the others.
template <class T>
HEED_INLINE Vector<T> take_means(T* totals, Index count, Index step, Vector<T> total_weight) {
  const Vector<T> inverse = select(total_weight == T(0), Vector<T>{}, T(1) / total_weight);
  Vector<T> doubt = total_weight * T(0);
  for (Index at = 0; at < count * step; at += step) {
    const Vector<T> mean = load(totals + at) * inverse;
    store(totals + at, mean);
    doubt += mean * T(0);
  }
  return doubt;
}

template <class T>
HEED_INLINE T dropout_gain(const Head& head) {
  return static_cast<T>(head.scoring->dropout_gain);
}

template <class T>
HEED_INLINE void write_statistics(const Head& head, Index i, T maximum, T sum) {
  if (!head.maximum.given()) return;
  *static_cast<double*>(head.maximum.at(i, 0)) = sum == 0 ? -kInfinity<double> : maximum;
  *static_cast<double*>(head.sum.at(i, 0)) = sum;
}

}  // namespace heed::detail::HEED_ISA
