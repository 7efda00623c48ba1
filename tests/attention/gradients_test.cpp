#include "support/checks.hpp"
#include "support/random_case.hpp"
#include "support/reference.hpp"

namespace heed::test {
namespace {

long double inner(const Array& a, const Array& b) {
  long double sum = 0;
  for (std::size_t i = 0; i < a.numbers.size(); ++i) sum += a.numbers[i] * b.numbers[i];
  return sum;
}

// Moves input number `input` (queries, keys, values, bias, sinks) along a direction.
Case moved(Case c, int input, const Array& direction, double step) {
  Array* arrays[] = {&c.queries, &c.keys, &c.values, &c.bias};
  for (std::size_t i = 0; i < direction.numbers.size(); ++i) {
    if (input < 4) arrays[input]->numbers[i] += step * direction.numbers[i];
    if (input == 4) c.options.sinks[i] += step * static_cast<double>(direction.numbers[i]);
  }
  return c;
}

}  // namespace

TEST_CASE("gradients match finite differences of the formula and of the tiles") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Case c = random_case(random, Type::float64, seed % 4 == 0 ? 140 : 30);
    const Array d_output = random.normals(c.rows_of(c.values.shape[3]));
    const Backward found = run_backward(c, d_output, seed % 2 == 0);
    int input = 0;
    for (const Array* gradient : {&found.queries, &found.keys, &found.values, &found.bias, &found.sinks}) {
      CAPTURE(input);
      const Array direction = random.normals(gradient->shape);
      const long double slope = inner(*gradient, direction);
      for (const Path path : {Path::formula, Path::tiles}) {
        constexpr double kStep = 1e-6;
        const auto loss = [&](double step) {
          return inner(run_forward(moved(c, input, direction, step), path).output, d_output);
        };
        CHECK(std::abs((loss(kStep) - loss(-kStep)) / (2 * kStep) - slope) <= 1e-7 * (1 + std::abs(slope)));
      }
      ++input;
    }
  }
}

TEST_CASE("gradients of sequences long enough to be cut into pieces") {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    Case c = normal_case(kTypes[seed % 2], 1030, 1100, 2, 1, seed);
    c.options = {.causal = seed == 1, .query_offset = at_end, .window_left = 600, .sinks = {0.5}};
    c.bias = random.normals({1, 1, seed == 2 ? 1030 : 1, seed == 2 ? 1 : 1100});
    c.round_inputs();
    CHECK(backward_disagreement(c, random) == "");
  }
}

TEST_CASE("one key far ahead of the rest") {
  for (const Type type : {Type::float32, Type::float64}) {
    for (const Index n : {1, 10, 100}) {
      for (const double size : {1e3, 1e10, 1e15}) {
        CAPTURE(n);
        CAPTURE(size);
        Case c = normal_case(type, n, n + 5, 16, 8);
        for (Index i = 0; i < n; ++i) c.queries(0, 0, i, 3) += size;
        c.keys(0, 0, 4, 3) = 4.1 * size;
        c.round_inputs();
        const Array d_output = rounded(Random(2).normals(c.rows_of(8)), type);
        const Backward wanted = reference(c, d_output).backward;
        for (const bool saved : {false, true}) {
          const Backward found = run_backward(c, d_output, saved);
          CHECK(distance(found.queries, Array(c.queries.shape)) == 0);
          CHECK(distance(found.keys, Array(c.keys.shape)) == 0);
          CHECK(distance(found.values, wanted.values) <= tolerance(type) * wanted.values.largest());
        }
      }
    }
  }
}

TEST_CASE("a NaN key reaches only the gradients of the queries that see it") {
  Case c = normal_case(Type::float32, 150, 150, 8, 8);
  c.options = {.causal = true, .window_left = 9};
  const Array d_output = rounded(Random(2).normals(c.rows_of(8)), c.type);
  const Array clean = run_backward(c, d_output, true).queries;
  c.keys(0, 0, 60, 1) = c.values(0, 0, 60, 2) = kNaN;
  const Array wanted =
      Array(clean).fill([&](Index, Index, Index i, Index f) { return i >= 60 && i < 70 ? kNaN : clean(0, 0, i, f); });
  CHECK(distance(run_backward(c, d_output, true).queries, wanted) <= 2 * tolerance(c.type) * clean.largest());
}

TEST_CASE("a hidden NaN changes no gradient, however large the scores are") {
  for (const Type type : {Type::float32, Type::float64}) {
    for (const bool by_bias : {false, true}) {
      for (const bool in_values : {false, true}) {
        CAPTURE(by_bias);
        CAPTURE(in_values);
        const double size = type == Type::float32 ? 1e9 : 1e18;
        Case c = normal_case(type, 100, 150, 8, 8);
        c.mask = Array({1, 1, 1, 150}).fill([](Index, Index, Index, Index j) { return j != 70; });
        if (by_bias) c.bias = Array({1, 1, 1, 150}, -size);
        for (long double& x : c.queries.numbers) x *= by_bias ? 1 : 1e6;
        (in_values ? c.values : c.keys)(0, 0, 70, 2) = kNaN;
        c.round_inputs();
        // With dOut all ones, a column of the values' gradient adds up to the sum of all weights.
        const Array d_values = run_backward(c, Array(c.rows_of(8), 1), true).values;
        CHECK(std::abs(inner(d_values, Array(d_values.shape, 1)) - 800) <= 800 * tolerance(type));
      }
    }
  }
}

TEST_CASE("both passes round ALiBi's far distances alike") {
  for (const Index offset : {20000000, 1000000007}) {
    Case c = normal_case(Type::float32, 300, 300, 64, 64);
    c.mask = Array({1, 1, 300, 300}).fill([](Index, Index, Index i, Index j) { return j <= i && j > i - 99; });
    c.options = {.query_offset = offset, .alibi_slopes = {0.5}};
    // With dOut all ones, a column of the values' gradient adds up to the sum of all weights.
    const Array d_values = run_backward(c, Array(c.rows_of(64), 1), true).values;
    CHECK(std::abs(inner(d_values, Array(d_values.shape, 1)) / (300 * 64) - 1) <= tolerance(c.type));
  }
}

TEST_CASE("gradients where a dot product overflows on the way to a small score") {
  for (const Type type : {Type::float32, Type::float64}) {
    for (const Index n : {1, 70}) {
      Case c = normal_case(type, n, 100, 4, 3);
      c.options.scale = 1;
      c.queries.fill([](Index, Index, Index, Index) { return 1; });
      for (Index f = 0; f < 4; ++f) c.keys(0, 0, 66, f) = f < 2 ? -largest_number(type) : largest_number(type);
      const Array d_output = rounded(Random(2).normals(c.rows_of(3)), type);
      const Array wanted = reference(c, d_output).backward.values;
      CHECK(distance(run_backward(c, d_output, true).values, wanted) <= tolerance(type) * wanted.largest());
    }
  }
}

TEST_CASE("a sink that float cannot hold exactly has a zero gradient where no key is seen") {
  Case c = normal_case(Type::float32, 70, 70, 8, 8);
  c.bias = Array({1, 1, 70, 70}, -kInf);
  for (const double sink : {-1e30, -3e29, -1.1e20}) {
    c.options.sinks = {sink};
    CHECK(distance(run_backward(c, Array(c.rows_of(8), 1), true).sinks, Array({1, 1, 1, 1})) == 0);
  }
}

TEST_CASE("a query that sees no key adds nothing, whatever its dOut") {
  Case c = normal_case(Type::float32, 100, 100, 8, 8);
  c.options = {.window_left = 3, .window_right = 3, .key_lengths = {60}};
  for (const std::vector<double>& sinks : {std::vector<double>{}, {0.5}}) {
    c.options.sinks = sinks;
    Array d_output = rounded(Random(2).normals(c.rows_of(8)), c.type);
    const Backward clean = run_backward(c, d_output, true);
    for (Index i = 63; i < 100; ++i) d_output(0, 0, i, 1) = kNaN;
    const Backward found = run_backward(c, d_output, true);
    CHECK(distance(found.queries, clean.queries) == 0);
    CHECK(distance(found.keys, clean.keys) == 0);
    CHECK(distance(found.values, clean.values) == 0);
    CHECK(distance(found.sinks, clean.sinks) == 0);
  }
}

TEST_CASE("dropout drops its share, independently across rows, columns, heads and seeds") {
  constexpr Index kSide = 256;
  Case c = even_case(Type::float32, kSide, kSide, [](Index) { return 0; });
  c.queries = Array({2, 2, kSide, 1});
  c.keys = c.values = Array({2, 1, kSide, 1});
  c.options = {.dropout = 0.25, .dropout_seed = 0};
  const Array weights = run_weights(c, Path::tiles);
  c.options.dropout_seed = 1;
  const Array reseeded = run_weights(c, Path::tiles);
  // The share of weights that are dropped, with the one that other() names.
  const auto check_share = [&](double wanted, auto other) {
    double count = 0;
    weights.each(
        [&](Index b, Index h, Index i, Index j) { count += weights(b, h, i, j) == 0 && other(b, h, i, j) == 0; });
    CHECK(std::abs(count / (4 * kSide * kSide) - wanted) < 0.004);  // five standard deviations
  };
  check_share(0.25, [](Index, Index, Index, Index) { return 0; });
  check_share(0.0625, reseeded);
  check_share(0.0625, [&](Index b, Index h, Index i, Index j) { return weights(1 - b, h, i, j); });
  check_share(0.0625, [&](Index b, Index h, Index i, Index j) { return weights(b, 1 - h, i, j); });
  check_share(0.0625, [&](Index b, Index h, Index i, Index j) { return weights(b, h, (i + 1) % kSide, j); });
  check_share(0.0625, [&](Index b, Index h, Index i, Index j) { return weights(b, h, i, (j + 1) % kSide); });
  CHECK(std::abs(weights.largest() * kSide * 0.75 - 1) < 1e-6);
}

}  // namespace heed::test
