#include "nn/adam.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <stdexcept>

using heed::detail::one_cycle;

TEST_CASE("Adam clips the gradient, and its first step has the size of the rate") {
  float values[] = {1, 1};
  float gradients[] = {30, -40};
  heed::detail::Adam adam{{0, 0}, {0, 0}};
  adam.update(values, gradients, {.number = 0, .rate = 0.1, .clip = 1, .weight_decay = 1}, {});
  CHECK(adam.mean[0] == doctest::Approx(0.06));
  CHECK(values[0] == doctest::Approx(0.8));
  CHECK(values[1] == doctest::Approx(1.0));
  CHECK((one_cycle(0, 1000) < 0.02 && one_cycle(50, 1000) > 0.99 && one_cycle(999, 1000) < 1e-4));

  gradients[1] = NAN;
  CHECK_THROWS_AS(adam.update(values, gradients, {1, 0.1, 1, 0}, {}), std::runtime_error);
  CHECK(values[0] == doctest::Approx(0.8));
}
