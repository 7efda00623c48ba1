// Wide: a number whose range holds any product of three doubles. It is long double where that has the range.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "base/matrix.hpp"

namespace heed::detail {

// A double with more exponent: fraction · 2^(512 · steps). Numbers of ordinary size have no steps, and cost little.
class ScaledDouble {
 public:
  ScaledDouble() = default;
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  constexpr ScaledDouble(Number x) : ScaledDouble(static_cast<double>(x), 0) {}

  template <class Real, std::enable_if_t<std::is_floating_point_v<Real>, int> = 0>
  explicit operator Real() const {
    return static_cast<Real>(in_steps(0));
  }

  constexpr ScaledDouble operator-() const { return {-fraction_, steps_}; }
  friend ScaledDouble operator*(ScaledDouble a, ScaledDouble b) {
    return {a.fraction_ * b.fraction_, a.steps_ + b.steps_};
  }
  friend ScaledDouble operator/(ScaledDouble a, ScaledDouble b) {
    return {a.fraction_ / b.fraction_, a.steps_ - b.steps_};
  }
  friend ScaledDouble operator+(ScaledDouble a, ScaledDouble b) {
    const int steps = common_steps(a, b);
    return {a.in_steps(steps) + b.in_steps(steps), steps};
  }
  friend ScaledDouble operator-(ScaledDouble a, ScaledDouble b) { return a + -b; }
  ScaledDouble& operator+=(ScaledDouble other) { return *this = *this + other; }
  ScaledDouble& operator-=(ScaledDouble other) { return *this = *this - other; }
  ScaledDouble& operator*=(ScaledDouble other) { return *this = *this * other; }

  friend bool operator<(ScaledDouble a, ScaledDouble b) {
    return a.in_steps(common_steps(a, b)) < b.in_steps(common_steps(a, b));
  }
  friend bool operator>(ScaledDouble a, ScaledDouble b) { return b < a; }
  friend bool operator==(ScaledDouble a, ScaledDouble b) { return a.fraction_ == b.fraction_ && a.steps_ == b.steps_; }
  friend bool operator!=(ScaledDouble a, ScaledDouble b) { return !(a == b); }

 private:
  static constexpr int kStepBits = 512;

  // The fraction's size comes to lie in [2^-256, 2^256). Zero, infinity and NaN have no steps.
  constexpr ScaledDouble(double fraction, int steps) : fraction_(fraction), steps_(steps) {
    double size = fraction < 0 ? -fraction : fraction;
    if (!(size > 0 && size <= std::numeric_limits<double>::max())) {
      steps_ = 0;
      return;
    }
    for (; size >= 0x1p256; size *= 0x1p-512) ++steps_;
    for (; size < 0x1p-256; size *= 0x1p512) --steps_;
    fraction_ = fraction < 0 ? -size : size;
  }

  // Those of the larger number.
  static int common_steps(ScaledDouble a, ScaledDouble b) {
    return a.fraction_ == 0 || (b.fraction_ != 0 && b.steps_ > a.steps_) ? b.steps_ : a.steps_;
  }
  double in_steps(int steps) const {
    return steps == steps_ ? fraction_ : std::ldexp(fraction_, kStepBits * (steps_ - steps));
  }

  double fraction_;
  int steps_;
};

#ifdef HEED_NO_LONG_DOUBLE  // to test, on any processor, what MSVC and Apple's processors get
using Wide = ScaledDouble;
#else
using Wide = std::conditional_t<(std::numeric_limits<long double>::max_exponent >= 4096), long double, ScaledDouble>;
#endif

inline constexpr Wide kWideInfinity = std::numeric_limits<double>::infinity();

template <class Scaled, std::enable_if_t<std::is_same_v<Scaled, ScaledDouble>, int> = 0>
void write(const Matrix& matrix, Index r, Index c, Scaled value) {
  write(matrix, r, c, static_cast<double>(value));
}

template <class Number>
Number size_of(Number x) {
  return x < 0 ? -x : x;
}

}  // namespace heed::detail
