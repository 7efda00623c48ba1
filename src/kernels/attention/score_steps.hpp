// This is the score rule in the kernels' own arithmetic. A Number is a T or a register of them.
#pragma once

#include "heed/detail/score_rule.hpp"
#include "kernels/simd/exponential.hpp"

namespace heed::detail::HEED_ISA {

template <class T>
struct KernelMath {
  using Real = T;
  template <class Number>
  HEED_INLINE static Number tanh(Number x) {
    return HEED_ISA::tanh(x);
  }
  template <class Number>
  HEED_INLINE static Number abs(Number x) {
    return HEED_ISA::abs(x);
  }
};

template <class T>
using KernelRule = ScoreRule<KernelMath<T>>;

// Adds a bias. A score or a term of -inf hides the key, even beside NaN. A sum that overflows to -inf must not hide it,
// and so becomes NaN.
template <class Number>
HEED_INLINE Number add_term(Number score, Number term) {
  using T = ElementOf<Number>;
  const Number sum = score + term;
  return select(term == -kInfinity<T>, term, select(score == -kInfinity<T>, score, sum + sum * T(0)));
}

}  // namespace heed::detail::HEED_ISA
