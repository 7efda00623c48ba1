#include "seq2seq/kernels/gru.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

TEST_CASE_TEMPLATE("a GRU step follows its equations, and a saturated update gate keeps the state", T, float, double) {
  constexpr heed::Index kSize = 21, kStep = 3 * kSize + 2;
  const auto two_rows = [](double phase) {
    std::vector<T> numbers(2 * kStep);
    for (T& number : numbers) number = static_cast<T>(std::sin(phase += 2.4));
    return numbers;
  };
  const auto view = [](std::vector<T>& numbers, heed::Index width) {
    return heed::detail::MatrixOf<T>{numbers.data(), 2, width, kStep};
  };
  std::vector<T> x = two_rows(1), gates = x, h = two_rows(2), previous = two_rows(3), next = two_rows(4);
  std::fill_n(&gates[kStep + kSize], kSize, T(1e30));
  heed::detail::gru_kernels<T>().gru({view(gates, 3 * kSize), view(h, 3 * kSize), view(previous, kSize)},
                                     view(next, kSize));
  CHECK(std::equal(&next[kSize], &next[kStep], &two_rows(4)[kSize]));

  const auto gate = [&](heed::Index j) { return 1 / (1 + std::exp(-static_cast<long double>(x[j]) - h[j])); };
  for (heed::Index j = 0; j < kSize; ++j) {
    const long double z = gate(kSize + j), n = std::tanh(x[2 * kSize + j] + gate(j) * h[2 * kSize + j]);
    CHECK(std::abs(next[j] - ((1 - z) * n + z * previous[j])) <= 8 * std::numeric_limits<T>::epsilon());
    CHECK(next[kStep + j] == previous[kStep + j]);
  }
}
