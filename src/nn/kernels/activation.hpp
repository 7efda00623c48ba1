// The activations and their slopes, on vectors of float or double. NaN is passed on, and ±Inf gives the limit.
#pragma once

#include "heed/activation.hpp"
#include "kernels/simd/exponential.hpp"

namespace heed::detail::HEED_ISA {

// Chebyshev fits of Φ(-a)·exp(a²/2) / t in t - 1/2, where t = 4 / (4 + a). Their errors are 6e-8 and 4e-17.
inline constexpr double kFloatTailFit[] = {-0.01860243141, -0.06895919781, 0.05965449901, 0.2425141435,
                                           0.3730052377,   0.3871199306,   0.303948886,   0.1888213371};
inline constexpr double kDoubleTailFit[] = {0.0015617311592670175,   -0.00113388881803472926,  -0.00396672063620353712,
                                            0.00452536602412885353,  0.0040830418029830773,    -0.00820322849371586734,
                                            -0.00253152719280595298, 0.0120982330109166029,    0.000730237770112720624,
                                            -0.0179916007491333401,  -0.000488354222093819942, 0.0295800096284254695,
                                            0.00853403224301618053,  -0.0521861858184832982,   -0.0556750778419271358,
                                            0.0603215116442451597,   0.241586299563752874,     0.373043715920077178,
                                            0.387137400742213456,    0.303948320985944135,     0.188821282603937874};

// exp(x) for x <= 0, but 0 below the root of the smallest normal number, so that later products are not subnormal.
template <class V>
HEED_INLINE V decay(V x) {
  return select(x < kSmallestExponent<ElementOf<V>> / 2, V{}, exp(x));
}

// The smooth activations are x·F(x), for a distribution F that is symmetric about 0. This is F at -a, for a >= 0.
template <class V>
struct LowerTail {
  V probability, density;
};

template <Activation Kind, class V>
HEED_INLINE LowerTail<V> lower_tail(V a) {
  using T = ElementOf<V>;
  if constexpr (Kind == Activation::kGelu) {
    const V t = T(4) / (T(4) + a);
    const V fit = sizeof(T) == 4 ? polynomial(t - T(0.5), kFloatTailFit, 1) : polynomial(t - T(0.5), kDoubleTailFit, 1);
    const V bell = decay(T(-0.5) * a * a);
    return {bell * t * fit, bell * T(0.3989422804014327)};
  } else {
    // F(x) = σ(c₁·x + c₃·x³)
    constexpr T kLinear = Kind == Activation::kSilu ? T(1) : T(1.5957691216057308);
    constexpr T kCubic = T(1.5957691216057308 * 0.044715);
    const V odds = decay(Kind == Activation::kSilu ? -a : a * (-kLinear - kCubic * a * a));
    const V p = odds / (T(1) + odds);
    return {p, Kind == Activation::kSilu ? p * (T(1) - p) : p * (T(1) - p) * (kLinear + 3 * kCubic * a * a)};
  }
}

// |x|, but no more than a size at which every tail is 0.
template <class V>
HEED_INLINE V bounded_size(V x) {
  const V bound = splat(ElementOf<V>(1000));
  return select(bound < abs(x), bound, abs(x));
}

template <Activation Kind, class V>
HEED_INLINE V activate(V x) {
  if constexpr (Kind == Activation::kNone) {
    return x;
  } else if constexpr (Kind == Activation::kRelu) {
    return max(V{}, x);
  } else {
    const V a = bounded_size(x);
    return max(V{}, x) - a * lower_tail<Kind>(a).probability;
  }
}

template <Activation Kind, class V>
HEED_INLINE V activation_slope(V x) {
  using T = ElementOf<V>;
  if constexpr (Kind == Activation::kNone) {
    return splat(T(1));
  } else if constexpr (Kind == Activation::kRelu) {
    return select(x > T(0), splat(T(1)), max(V{}, x));
  } else {
    const V a = bounded_size(x);
    const auto [probability, density] = lower_tail<Kind>(a);
    const V left = probability - a * density;
    return select(x > T(0), T(1) - left, left);
  }
}

// Calls visit(kind), where decltype(kind)::value is `activation` as a constant.
template <class Visit>
HEED_INLINE auto with_activation(Activation activation, Visit visit) {
  switch (activation) {
    case Activation::kRelu:
      return visit(std::integral_constant<Activation, Activation::kRelu>{});
    case Activation::kGelu:
      return visit(std::integral_constant<Activation, Activation::kGelu>{});
    case Activation::kGeluTanh:
      return visit(std::integral_constant<Activation, Activation::kGeluTanh>{});
    case Activation::kSilu:
      return visit(std::integral_constant<Activation, Activation::kSilu>{});
    default:
      return visit(std::integral_constant<Activation, Activation::kNone>{});
  }
}

}  // namespace heed::detail::HEED_ISA
