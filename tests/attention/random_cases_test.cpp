// Seeded mixes of shapes, layouts and options, through every kernel, against the reference loop.
#include <doctest/doctest.h>

#include "support/random_case.hpp"

namespace heed::test {

TEST_CASE("every kernel agrees with the reference loop") {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    CHECK(forward_disagreement(random_case(random, kTypes[seed % 4], seed % 3 == 0 ? 200 : 70)) == "");
  }
}

TEST_CASE("gradients agree with the reference loop") {
  for (std::uint64_t seed = 1000; seed < 1300; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Case c = random_case(random, kTypes[seed % 2], seed % 3 == 0 ? 200 : 70);
    CHECK(backward_disagreement(c, random) == "");
  }
}

TEST_CASE("what nobody sees reaches no output and no gradient") {
  for (std::uint64_t seed = 2000; seed < 2200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    Case c = random_case(random, kTypes[seed % 4], 70);
    poison_what_is_hidden(c, random);
    CHECK(forward_disagreement(c) == "");
    if (seed % 4 < 2) CHECK(backward_disagreement(c, random) == "");
  }
}

}  // namespace heed::test
