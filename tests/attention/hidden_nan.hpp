// Promises 1, 2 and 4 for a scalar that has no kernels.
#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <limits>

#include "heed/attention.hpp"

namespace heed::test {

// make(x) is a variable that is NaN throughout if x is. is(s, x) tells whether s has the value x, and finite
// derivatives unless that is NaN.
template <class Make, class Is>
void check_hidden_nan(const Make& make, const Is& is) {
  using Matrix = Eigen::Matrix<decltype(make(0.0)), Eigen::Dynamic, Eigen::Dynamic>;
  constexpr double kNot = std::numeric_limits<double>::quiet_NaN(), kHuge = std::numeric_limits<double>::infinity();
  const auto column = [&](double a, double b, double c) { return Matrix{{make(a)}, {make(b)}, {make(c)}}; };
  const auto gives = [&](const Matrix& found, double a, double b, double c) {
    return is(found(0), a) && is(found(1), b) && is(found(2), c);
  };
  const Matrix zeros = column(0, 0, 0), clean = column(1, 3, 5);
  for (const double junk : {kNot, kHuge}) {
    const Matrix spoilt = column(1, 3, junk), keys = column(0, 0, junk);
    for (const Options& hides_last : {Options{.mask = Eigen::Array<bool, 1, 3>(true, true, false)},
                                      {.bias = Eigen::RowVector3d(0, 0, -kHuge)},
                                      {.key_lengths = {2}, .softcap = 5},
                                      {.neighbours = Eigen::Matrix<int, 3, 2>{{0, 1}, {0, 1}, {1, 0}}}}) {
      CHECK(gives(attention(zeros, keys, spoilt, hides_last), 2, 2, 2));
    }
    CHECK(gives(attention(zeros, zeros, spoilt, {.top_keys = 2}), 2, 2, 2));
    CHECK(gives(attention(column(junk, 0, 0), keys, spoilt, {.causal = true, .query_offset = -1}), 0, 1, 2));
    CHECK(gives(attention(zeros, keys, clean, {.causal = true}), 1, 2, kNot));
    CHECK(gives(attention(zeros, zeros, clean, {.causal = true, .bias = Eigen::RowVector3d(0, 0, junk)}), 1, 2, kNot));
    CHECK(gives(attention_weights(zeros, column(0, junk, 0), {.causal = true}).row(1), kNot, kNot, 0));
  }
  // The last key is visible, although its weight is 0.
  CHECK(gives(attention(zeros, zeros, column(1, 3, kNot), {.causal = true, .bias = Eigen::RowVector3d(0, 0, -1e5)}), 1,
              2, kNot));
}

}  // namespace heed::test
