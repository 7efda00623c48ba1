// Gradients from a merged state: those of the shares add up to those of one call.
#include "heed/attention.hpp"
#include "support/checks.hpp"
#include "support/eigen.hpp"
#include "support/random_case.hpp"

namespace heed::test {
namespace {

// Masks deal the keys out, so that every other option keeps its meaning. The first share has the sinks.
std::vector<Case> deal_keys(const Case& c, Index count, const std::function<Index(Index)>& share_of_key) {
  std::vector<Case> shares;
  for (Index s = 0; s < count; ++s) {
    Case& share = shares.emplace_back(c);
    const Axes shape = c.mask.given() ? c.mask.shape : Axes{1, 1, 1, 1};
    share.mask = Array({shape[0], shape[1], shape[2], c.keys.shape[2]}).fill([&](Index b, Index h, Index i, Index j) {
      return share_of_key(j) == s && (!c.mask.given() || c.mask(b, h, i, j) != 0);
    });
    if (s > 0) share.options.sinks = {};
  }
  return shares;
}

std::vector<Case> halves(const Case& c) {
  return deal_keys(c, 2, [&](Index j) { return 2 * j / c.keys.shape[2]; });
}

}  // namespace

TEST_CASE("the shares' gradients add up, with every option and on every kernel") {
  for (std::uint64_t seed = 0; seed < 360; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Type type = kTypes[seed % 2];
    const Index kind = static_cast<Index>(seed / 2 % 6);
    Case c = kind < 2    ? random_sparse_case(random, type, kind == 0 ? Sparse::neighbours : Sparse::grid, 70)
             : kind == 2 ? random_case(random, type, random.between(33, 70), random.between(32, 150), 16, 17)
                         : random_case(random, type, 70);
    if (kind == 2) c.options.precision = Precision::kFast;
    if (kind == 3 && random.chance(0.3)) c.options.softcap = 1e12;  // for the exact fallback
    if (random.chance(0.2)) poison_what_is_hidden(c, random);
    // The bias makes the scores large, but leaves the size of the gradients alone.
    const double lift = c.bias.given() || random.chance(0.3) ? 0 : random.one_of({-40, 20, 100});
    if (lift != 0) c.bias = Array({1, 1, 1, c.keys.shape[2]}).fill([&](auto...) { return lift + 3 * random.normal(); });
    c.round_inputs();
    const Array d_output = rounded(random.normals(c.rows_of(c.values.shape[3])), type);
    const Index count = random.between(2, 4), run = random.between(1, 40);
    const Backward found =
        run_backward_in_shares(deal_keys(c, count, [&](Index j) { return j / run % count; }), d_output);
    // A score's rounding grows with its size.
    const double relative = tolerance(type) * (1 + std::abs(lift) / 16) + (kind == 2 && seed % 2 == 0 ? kFastError : 0);
    CHECK(gradients_disagreement(c, found, reference(c, d_output).backward, relative) == "");
  }
}

TEST_CASE("the shares' weights add up to 1, however large the scores are") {
  for (const Index n : {1, 8, 100}) {
    for (const double size : {1e3, 1e7, 1e10, 1e25}) {
      for (const bool by_bias : {false, true}) {
        INFO(n, " queries, ", size, by_bias ? " by a bias" : "");
        Case c = normal_case(Type::float32, n, 200, 16, 16);
        if (by_bias) c.bias = Array({1, 1, 1, 200}, -size);
        for (long double& x : c.queries.numbers) x *= by_bias ? 1 : size;
        c.round_inputs();
        // With dOut all ones, each column of the values' gradient adds up to the sum of all weights.
        long double weights = 0;
        for (const long double x : run_backward_in_shares(halves(c), Array(c.rows_of(16), 1)).values.numbers)
          weights += x;
        CHECK(std::abs(weights / static_cast<long double>(16 * n) - 1) <= tolerance(c.type));
      }
    }
  }
}

TEST_CASE("what one share's keys and values hold reaches the other's gradients as it would in one call") {
  for (const Index n : {3, 70}) {
    for (const double junk : {kNaN, 1e30, 3e38}) {
      for (Array Case::*tokens : {&Case::keys, &Case::values}) {
        INFO(n, " queries, ", junk, tokens == &Case::keys ? " in a key" : " in a value");
        Case c = normal_case(Type::float32, n, 100, 8, 8);
        (c.*tokens)(0, 0, 90, 2) = junk;
        c.round_inputs();
        const Array d_output = rounded(Random(2).normals(c.rows_of(8)), c.type);
        const Array wanted = run_backward(c, d_output, false).values;
        CHECK(distance(run_backward_in_shares(halves(c), d_output).values, wanted) <=
              tolerance(c.type) * wanted.largest());
      }
    }
  }
}

TEST_CASE("shares of rows, of which one may be empty, give the gradients of one call") {
  Random random(1);
  for (const Precision precision : {Precision::kFull, Precision::kFast}) {
    for (const Index n : {8, 100}) {
      for (const Index cut : {0, 77, 200}) {
        INFO(n, " queries, cut at ", cut);
        const Eigen::MatrixXf Q = 3 * normal_matrix(n, 64, random), K = 3 * normal_matrix(200, 64, random);
        const Eigen::MatrixXf V = normal_matrix(200, 64, random), dOut = normal_matrix(n, 64, random);
        const Options with_sink{.sinks = {20}, .precision = precision}, without{.precision = precision};
        auto merged = attention_state(Q, K.topRows(cut), V.topRows(cut), with_sink);
        merge_into(merged, attention_state(Q, K.bottomRows(200 - cut), V.bottomRows(200 - cut), without));
        const auto first =
            attention_backward(dOut, Q, K.topRows(cut), V.topRows(cut), merged, with_sink, {.sinks = true});
        const auto second =
            attention_backward(dOut, Q, K.bottomRows(200 - cut), V.bottomRows(200 - cut), merged, without);
        const auto whole = attention_backward(dOut, Q, K, V, with_sink, {.sinks = true});
        Eigen::MatrixXf keys(200, 64), values(200, 64);
        keys << first.keys, second.keys;
        values << first.values, second.values;
        const double error = precision == Precision::kFast ? kFastError : 2e-5;
        const auto agrees = [&](const auto& found, const auto& wanted) {
          return (found - wanted).norm() <= error * wanted.norm();
        };
        CHECK(agrees(first.queries + second.queries, whole.queries));
        CHECK(agrees(keys, whole.keys));
        CHECK(agrees(values, whole.values));
        // The sink's gradient is one sum, which may cancel, of terms that are at most dOut · output.
        const float terms = dOut.cwiseProduct(merged.output).rowwise().sum().norm();
        CHECK(std::abs(first.sinks(0) - whole.sinks(0)) <= error * terms);
        CHECK(agrees(attention_backward(dOut, Q, K, V, merged, with_sink).queries, whole.queries));
      }
    }
  }
}

}  // namespace heed::test
