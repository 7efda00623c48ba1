// The forms that Eigen objects, views and options may take.
#include "heed/attention.hpp"
#include "heed/vectors.hpp"
#include "support/checks.hpp"
#include "support/eigen.hpp"

namespace heed::test {

using Eigen::MatrixXf;
using Mask = Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic>;

template <class T>
concept TakesPositions = requires {
  T{8, true};
};
static_assert(std::is_aggregate_v<Options> && !TakesPositions<Options>);

TEST_CASE("brace literals reach the vector form beside the Eigen one") {
  CHECK(attention({{1, 0}}, {{1, 0}, {1, 0}}, {{2, 4}, {6, 8}}) == Rows{{4, 6}});
  CHECK(attention_weights({{1, 0}}, {{1, 0}, {1, 0}}, {.scale = 2}) == Rows{{0.5, 0.5}});
}

TEST_CASE("any dense object serves as an input") {
  for (const Index n : {3, 70}) {
    Random random(1);
    const MatrixXf Q = normal_matrix(n, 12, random), K = normal_matrix(n + 2, 6, random),
                   V = normal_matrix(n + 2, 10, random);
    const Options options{.heads = 4, .kv_heads = 2};
    const Reference wanted = reference(case_of(Q, K, V, options));
    const auto check = [&](const auto& output) {
      CHECK(distance(array_of(output, 4), wanted.forward.output) <= kFloatError);
    };

    const RowMatrixXf by_rows = Q;
    const MatrixXf turned = K.transpose();
    MatrixXf large = MatrixXf::Constant(2 * n + 9, 15, NAN);
    large.block(3, 2, n + 2, 10) = V;
    const Eigen::Ref<const MatrixXf> ref(K);
    const MatrixXf backwards = V.colwise().reverse();
    const Eigen::Map<const MatrixXf, 0, Eigen::Stride<-1, -1>> reversed(&backwards(n + 1, 0), n + 2, 10,
                                                                        {static_cast<Eigen::Index>(n + 2), -1});
    static_assert(std::is_same_v<decltype(attention(by_rows, K, V)), RowMatrixXf>);
    static_assert(std::is_same_v<decltype(attention(Q.array() * 2, K, V)), MatrixXf>);
    check(attention(Q, K, V, options));
    check(attention(by_rows, turned.transpose(), large.block(3, 2, n + 2, 10), options));
    check(attention(Q.array(), ref, reversed, options));
    check(attention(2 * Q - Q, K.array() + 0, V.cast<double>().cast<float>(), options));
    CHECK(distance(array_of(attention_weights(Q, K, options), 4), wanted.weights) <= kFloatError);

    large.resize(n + 2, 22);
    large.setConstant(7);
    attention_into(large.block(1, 1, n, 20), Q, K, V, options);
    check(large.block(1, 1, n, 20));
    CHECK((large.array() == 7).count() == large.size() - n * 20);
  }
}

TEST_CASE("fixed sizes, vectors and 16-bit types") {
  const Eigen::Matrix2d K{{1, 0}, {1, 0}}, V{{2, 4}, {6, 8}};
  CHECK(attention(Eigen::RowVector2d(1, 0), K, V) == Eigen::RowVector2d(4, 6));
  CHECK(attention(K.row(0), K, V.col(1))(0, 0) == 6);
  CHECK(attention(K.cast<Eigen::half>(), K.cast<Eigen::half>(), V.cast<Eigen::half>())(1, 1) == Eigen::half(6));
  CHECK(attention(K.cast<float>(), K.cast<Eigen::bfloat16>(), V.cast<Eigen::bfloat16>())(1, 0) == 4.0F);
}

TEST_CASE("a tiny call gives what a planned one gives, and is refused alike") {
  Random random(5);
  for (int round = 0; round < 60; ++round) {
    const Index n = random.between(1, 17), m = random.between(1, 65), d = random.between(1, 65);
    RowMatrixXf Q = normal_matrix<RowMatrixXf>(n, d, random);
    const RowMatrixXf K = normal_matrix<RowMatrixXf>(m, d, random);
    if (round % 4 == 0) Q(0, 0) = 3e38F;
    const RowMatrixXf output = attention(Q, K, K);
    CHECK(output == attention(Q, K, K, {.key_lengths = {m}}));
    CHECK(distance(array_of(output), reference(case_of(Q, K, K)).forward.output) <= kFloatError);
    check_refused([&] { attention_into(Q, Q, K, K); }, "shares memory with queries");
    check_refused([&] { attention_into(Q.leftCols(d - 1), output, K, K); }, "output is");
    check_refused([&] { attention(Q, K, K, {.scale = NAN}); }, "scale is");
  }
}

TEST_CASE("no keys give zeros, and no queries an empty result") {
  const MatrixXf none(0, 4), some = MatrixXf::Ones(3, 4), many = MatrixXf::Ones(100, 4);
  CHECK(matrix_distance(attention(some, none, none), MatrixXf::Zero(3, 4)) == 0);
  CHECK(matrix_distance(attention(many, none, none, {.causal = true}), MatrixXf::Zero(100, 4)) == 0);
  CHECK(attention(none, some, some).cols() == 4);
  CHECK(attention(none, some, some).rows() == 0);
  CHECK(attention_weights(some, none).rows() == 3);
  CHECK(matrix_distance(attention_backward(some, some, none, none).queries, MatrixXf::Zero(3, 4)) == 0);
  CHECK(matrix_distance(attention_backward(none, none, some, some).values, MatrixXf::Zero(3, 4)) == 0);
}

TEST_CASE("views take any integers, and their head counts from the shapes") {
  Random random(2);
  RowMatrixXf Q = normal_matrix<RowMatrixXf>(5, 8, random), K = normal_matrix<RowMatrixXf>(5, 4, random), output(5, 8),
              weights(10, 5);
  const std::size_t tokens = 5;
  const View<float> q(Q.data(), {1, 2U, tokens, short{4}}, {0, 4, 8, 1}), k(K.data(), {1, 1, 5, 4});
  attention_into(View<float>(output.data(), q.shape(), q.strides()), q, View<const float>(k), k, {.causal = true});
  CHECK(output == attention(Q, K, K, {.heads = 2, .kv_heads = 1, .causal = true}));
  attention_weights_into(View<float>(weights.data(), {1, 2, 5, 5}), q, k, {.heads = 2, .kv_heads = 1});
  CHECK(weights.bottomRows(5) == attention_weights(Q, K, {.heads = 2, .kv_heads = 1}).rightCols(5));
}

TEST_CASE("a named mask or bias is borrowed, and anything else is owned") {
  const MatrixXf zero = MatrixXf::Zero(2, 1), V{{1}, {3}};
  Mask mask = Mask::Constant(2, 2, true);
  Options borrowed{.mask = mask}, owned;
  {
    Mask gone{{false, true}};
    const Options first{.mask = gone || gone, .bias = MatrixXf::Zero(1, 2).eval()};
    owned = first;
    gone.setConstant(true);
  }
  mask(0, 1) = false;
  CHECK(attention(zero, zero, V, borrowed) == MatrixXf{{1}, {2}});
  CHECK(attention(zero, zero, V, owned) == MatrixXf{{3}, {3}});
  const Eigen::Vector2f bias(0, -INFINITY);
  CHECK(attention(zero, zero, V, {.bias = bias.transpose()}) == MatrixXf{{1}, {1}});
}

TEST_CASE("the usual ALiBi slopes") {
  CHECK(alibi_slopes(4) == std::vector<double>{0x1p-2, 0x1p-4, 0x1p-6, 0x1p-8});
  CHECK(alibi_slopes(6) == std::vector<double>{0x1p-2, 0x1p-4, 0x1p-6, 0x1p-8, 0x1p-1, 0x1p-3});
  CHECK(alibi_slopes(1) == std::vector<double>{0x1p-8});
}

TEST_CASE("gradients in the Eigen and View forms") {
  Random random(3);
  const auto Q = normal_matrix<RowMatrixXf>(60, 8, random), dOut = normal_matrix<RowMatrixXf>(60, 6, random);
  const MatrixXf K = normal_matrix(70, 4, random), V = normal_matrix(70, 3, random),
                 bias = normal_matrix(1, 70, random);
  const Options options{.heads = 2, .kv_heads = 1, .bias = bias, .sinks = {0.5, 1}};
  Case c = case_of(Q, K, V, options);
  c.bias = array_of(bias);
  const Backward wanted = reference(c, array_of(dOut, 2)).backward;

  auto saved = attention_state(Q, K, V, options);
  const auto found = attention_backward(dOut, Q, K, V, saved, options, {.bias = true, .sinks = true});
  static_assert(std::is_same_v<decltype(found.queries), RowMatrixXf> && std::is_same_v<decltype(found.keys), MatrixXf>);
  CHECK(distance(array_of(found.queries, 2), wanted.queries) <= kFloatError);
  CHECK(distance(array_of(found.keys), wanted.keys) <= kFloatError);
  CHECK(distance(array_of(found.values), wanted.values) <= kFloatError);
  CHECK(distance(array_of(found.bias), wanted.bias) <= kFloatError);
  CHECK(distance(array_of(found.sinks), wanted.sinks) <= kFloatError);
  CHECK(attention_backward(dOut, Q, K, V, options).keys == found.keys);
  CHECK(attention_backward(dOut, Q, K, V, options).bias.size() == 0);

  const auto view = [](auto& m, Index heads) {
    const Index width = m.cols() / heads;
    return View(m.data(), {1, heads, m.rows(), width}, {0, width * m.colStride(), m.rowStride(), m.colStride()});
  };
  auto into = attention_backward(dOut * 0, Q, K, V, options);
  const GradientViews<float> gradients{view(into.queries, 2), view(into.keys, 1), view(into.values, 1)};
  const StateView<float> state{view(saved.output, 2), view(saved.maximum, 2), view(saved.sum, 2)};
  attention_state_into(state, view(Q, 2), view(K, 1), view(V, 1), options);
  attention_backward_into(gradients, view(dOut, 2), view(Q, 2), view(K, 1), view(V, 1), state, options);
  CHECK(into.queries == found.queries);
  attention_backward_into(gradients, view(dOut, 2), view(Q, 2), view(K, 1), view(V, 1), options);
  CHECK(into.values == found.values);

  saved.sum *= 2;  // shows that the saved state is used, and no second forward pass
  CHECK(attention_backward(dOut, Q, K, V, saved, options).values == found.values / 2);
}

TEST_CASE("states over shares of the keys merge into the state over all") {
  Random random(4);
  const MatrixXf Q = normal_matrix(20, 8, random), K = normal_matrix(200, 8, random), V = normal_matrix(200, 6, random);
  for (const float level : {0.0F, 1e6F}) {  // at 1e6, one rounded log-sum-exp would merge wrongly
    const auto share = [&](Index begin, Index count) {
      const MatrixXf bias = MatrixXf::Constant(1, count, level);
      return attention_state(
          Q, K.middleRows(begin, count), V.middleRows(begin, count),
          {.heads = 2, .scale = level == 0 ? 0.5 : 0.0, .causal = true, .query_offset = 100 - begin, .bias = bias});
    };
    auto total = share(0, 0);
    for (const auto& [begin, count] : {std::pair{150, 50}, {110, 40}, {0, 1}, {1, 109}, {7, 0}})
      merge_into(total, share(begin, count));
    const auto whole = share(0, 200);
    CHECK(matrix_distance(total.output, whole.output) <= kFloatError);
    CHECK(matrix_distance(total.maximum, whole.maximum) <= kFloatError);
    CHECK(matrix_distance(total.sum, whole.sum) <= kFloatError * whole.sum.maxCoeff());
  }
  const MatrixXf largest = MatrixXf::Constant(200, 6, std::numeric_limits<float>::max());
  auto total = attention_state(Q, K, largest);
  merge_into(total, attention_state(Q, -K, largest));
  CHECK(matrix_distance(total.output, largest.topRows(20)) == 0);
}

TEST_CASE("any dropout_seed that is given or counted up is taken") {
  const Eigen::MatrixXf x = Eigen::MatrixXf::Ones(20, 4);
  const auto weights = [&](Index seed) { return attention_weights(x, x, {.dropout = 0.5, .dropout_seed = seed}); };
  for (const Index seed : {Index{-1}, Index{1}, Index{INT64_MIN}, Index{INT64_MAX}}) CHECK(weights(seed) != weights(0));
  Options options{.dropout = 0.5};
  ++options.dropout_seed;
  CHECK(attention_weights(x, x, options) == weights(1));
  CHECK(options.dropout_seed++ == 1);
  options.dropout_seed += 5;
  CHECK(attention_weights(x, x, options) == weights(7));
}

}  // namespace heed::test
