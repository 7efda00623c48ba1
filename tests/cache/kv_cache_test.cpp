#include "heed/kv_cache.hpp"

#include "heed/attention.hpp"
#include "support/checks.hpp"
#include "support/eigen.hpp"

namespace heed::test {

using Eigen::MatrixXf;

TEST_CASE_TEMPLATE("token by token, in chunks or at once, the outputs agree", T, float, Eigen::half, Eigen::bfloat16) {
  Random random(1);
  constexpr Index kTokens = 300;
  const MatrixXf Q = normal_matrix(kTokens, 32, random), K = normal_matrix(kTokens, 16, random),
                 V = normal_matrix(kTokens, 6, random);
  const MatrixXf bias = normal_matrix(1, kTokens, random);
  for (const std::optional<Index> window : {std::optional<Index>{}, {0}, {5}, {100}}) {
    const Options options{
        .causal = true, .window_left = window, .alibi_slopes = alibi_slopes(4), .sinks = {0, 1, 2, 3}};
    Case whole = case_of(Q, K, V, {.heads = 4, .kv_heads = 2});
    whole.type = detail::kTypeOf<T>;
    whole.float_queries = true;
    whole.options = options;
    whole.bias = array_of(bias);
    whole.round_inputs();
    const Array wanted = reference(whole).forward.output;

    for (const Index most : {Index{1}, Index{7}, Index{90}, kTokens}) {
      CAPTURE(most);
      KvCache<T> cache({.kv_heads = 2, .key_width = 8, .value_width = 3, .window = window});
      MatrixXf output(kTokens, 12);
      while (cache.size() < kTokens) {
        const Index at = cache.size(), count = std::min(kTokens - at, most == kTokens ? most : random.between(1, most));
        cache.append(K.middleRows(at, count), V.middleRows(at, count));
        Options step = options;
        step.window_left.reset();
        step.bias = bias.leftCols(at + count);
        output.middleRows(at, count) = cache.attend(Q.middleRows(at, count), step);
      }
      CHECK(distance(array_of(output, 4), wanted) <= kFloatError);
      if (window) CHECK(cache.keys().rows() <= *window + 1 + std::max<Index>(most, 64));
    }
  }
}

TEST_CASE("truncate, clear, copy and move") {
  const auto row = [](double x) { return Eigen::MatrixXd::Constant(1, 1, x).eval(); };
  const auto mean = [&](const KvCache<double>& cache) { return cache.attend(row(0))(0, 0); };
  KvCache<double> cache({.key_width = 1});
  CHECK(mean(cache) == 0);
  for (const double x : {1, 3, 8}) cache.append(row(0), row(x));
  KvCache<double> beam = cache;
  cache.truncate(1);
  cache.append(row(0), row(5));
  beam.append(row(0), row(12));
  CHECK(mean(cache) == 3);
  CHECK(mean(beam) == 6);
  cache = beam;
  beam.clear();
  CHECK(beam.size() == 0);
  const KvCache<double> moved = std::move(cache);
  CHECK(mean(moved) == 6);
  cache.append(row(0), row(4));  // NOLINT(bugprone-use-after-move): it is left empty, with its shape
  CHECK(mean(cache) == 4);
}

TEST_CASE("a batch through views") {
  const std::vector<float> zeros(4), values{1, 3, 10, 30};
  std::vector<float> output(4);
  KvCache cache({.key_width = 1, .batch = 2});
  for (int i = 0; i < 2; ++i)
    cache.append(View(zeros.data(), {2, 1, 1, 1}), View(values.data() + i, {2, 1, 1, 1}, {2, 0, 0, 0}));
  cache.attend_into(View(output.data(), {2, 2, 1, 1}), View(zeros.data(), {2, 2, 1, 1}), {.key_lengths = {2, 1}});
  CHECK(output == std::vector<float>{2, 2, 10, 10});
  CHECK(cache.values(1) == Eigen::Vector2f(10, 30));
  check_refused([&] { cache.keys(2); }, "entry is 2");
}

TEST_CASE("a window can return to any size within 64 of its greatest") {
  const auto token = [](Index t) { return MatrixXf::Constant(1, 1, static_cast<float>(t)); };
  for (const Index greatest : {24, 127, 128, 200}) {
    KvCache cache({.key_width = 1, .window = 8});
    for (Index t = 0; t < greatest; ++t) cache.append(token(0), token(t));
    for (Index size = greatest; size >= std::max<Index>(9, greatest - 64); --size) {
      cache.truncate(size);
      CHECK(cache.attend(token(0))(0, 0) == doctest::Approx(static_cast<double>(size - 5)));
    }
  }
}

TEST_CASE("global keys stay visible beside the window") {
  KvCache cache({.key_width = 1, .value_width = 300, .window = 4, .global_keys = 2});
  for (Index t = 0; t < 300; ++t) {
    cache.append(MatrixXf::Zero(1, 1), Eigen::RowVectorXf::Unit(300, t));
    Eigen::RowVectorX<bool> wanted = Eigen::RowVectorX<bool>::Constant(300, false);
    for (Index j = 0; j <= t; ++j) wanted[j] = j < 2 || j >= t - 4;
    CHECK((cache.attend(MatrixXf::Zero(1, 1)).array() > 0).matrix() == wanted);
  }
  CHECK(cache.values().rows() == 2 + 4 + 1 + 64);
  check_refused([&] { cache.attend(MatrixXf::Zero(1, 1), {.global_keys = 3}); }, "the cache keeps 2");
  cache.truncate(2);
  CHECK(cache.values() == MatrixXf::Identity(2, 300));
}

TEST_CASE("a refused call changes nothing") {
  const auto ones = [](Index rows, Index cols) { return MatrixXf::Ones(rows, cols).eval(); };
  KvCache cache({.kv_heads = 2, .key_width = 2, .window = 3});
  cache.append(ones(100, 4), ones(100, 4));
  cache.append(ones(2, 4), 3 * ones(2, 4));
  const MatrixXf before = cache.attend(ones(1, 4));
  check_refused([&] { cache.append(ones(1, 4), ones(2, 4)); }, "values is 2 x 4, but must be 1 x 4");
  check_refused([&] { cache.append(ones(1, 6), ones(1, 4)); }, "keys is 1 x 6");
  check_refused([&] { cache.truncate(103); }, "102 tokens to 103");
  check_refused([&] { cache.truncate(37); }, "dropped those before 34");
  check_refused([&] { cache.attend(ones(66, 4)); }, "look back to token 33");
  check_refused([&] { cache.attend(ones(1, 4), {.window_left = 4}); }, "keeps a window of 3");
  check_refused([&] { cache.attend(ones(1, 5)); }, "key_width 2");
  check_refused([] { KvCache none({}); }, "key_width 0");
  check_refused([] { KvCache none({.key_width = 1, .global_keys = -1}); }, "global_keys is negative");
  CHECK_THROWS_AS(cache.reserve(std::numeric_limits<Index>::max()), std::bad_alloc);
  CHECK(cache.size() == 102);
  CHECK(cache.attend(ones(1, 4)) == before);
  cache.truncate(100);
  CHECK(matrix_distance(cache.attend(ones(1, 4), {.window_left = 2}), ones(1, 4)) <= kFloatError);
}

}  // namespace heed::test
