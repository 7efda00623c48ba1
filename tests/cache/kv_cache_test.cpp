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
      if (window) CHECK(cache.capacity() <= 2 * (*window + most));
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
}

TEST_CASE("a batch through views") {
  const std::vector<float> zeros(4), values{1, 3, 10, 30};
  std::vector<float> output(4);
  KvCache cache({.key_width = 1, .batch = 2});
  for (int i = 0; i < 2; ++i)
    cache.append(View(zeros.data(), {2, 1, 1, 1}), View(values.data() + i, {2, 1, 1, 1}, {2, 0, 0, 0}));
  cache.attend_into(View(output.data(), {2, 2, 1, 1}), View(zeros.data(), {2, 2, 1, 1}), {.key_lengths = {2, 1}});
  CHECK(output == std::vector<float>{2, 2, 10, 10});
}

TEST_CASE("a refused call changes nothing") {
  const auto ones = [](Index rows, Index cols) { return MatrixXf::Ones(rows, cols).eval(); };
  KvCache cache({.kv_heads = 2, .key_width = 2, .window = 3});
  cache.append(ones(10, 4), ones(10, 4));
  cache.append(ones(2, 4), 3 * ones(2, 4));
  const MatrixXf before = cache.attend(ones(1, 4));
  check_refused([&] { cache.append(ones(1, 4), ones(2, 4)); }, "values is 2 x 4, but must be 1 x 4");
  check_refused([&] { cache.append(ones(1, 6), ones(1, 4)); }, "keys is 1 x 6");
  check_refused([&] { cache.truncate(13); }, "12 tokens to 13");
  check_refused([&] { cache.truncate(9); }, "dropped those before 7");
  check_refused([&] { cache.attend(ones(3, 4)); }, "look back to token 6");
  check_refused([&] { cache.attend(ones(1, 4), {.window_left = 4}); }, "keeps a window of 3");
  check_refused([&] { cache.attend(ones(1, 5)); }, "key_width 2");
  check_refused([] { KvCache none({}); }, "key_width 0");
  CHECK_THROWS_AS(cache.reserve(std::numeric_limits<Index>::max()), std::bad_alloc);
  CHECK(cache.size() == 12);
  CHECK(cache.attend(ones(1, 4)) == before);
  cache.truncate(10);
  CHECK(matrix_distance(cache.attend(ones(1, 4), {.window_left = 2}), ones(1, 4)) <= kFloatError);
}

}  // namespace heed::test
