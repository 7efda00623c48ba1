#include "heed/attention.hpp"
#include "support/checks.hpp"
#include "support/eigen.hpp"

namespace heed::test {
namespace {

using Eigen::MatrixXf;
using Bytes = KvCache<std::int8_t>;

Bytes bytes_of(const MatrixXf& K, const MatrixXf& V) {
  Bytes cache({.key_width = K.cols(), .value_width = V.cols()});
  cache.append(K, V);
  return cache;
}

}  // namespace

TEST_CASE("int8 rounds each feature of the keys and each token of the values on its own scale") {
  Random random(1);
  MatrixXf K = normal_matrix(200, 40, random), V = normal_matrix(200, 21, random);
  K.col(1).array() += 50;
  K.col(2) *= 1e-3F;
  K.col(3).setConstant(7);
  V.row(5) *= 1e6F;
  V.row(6).setZero();
  const Bytes cache = bytes_of(K, V);
  const MatrixXf key_error = (cache.keys() - K).cwiseAbs(), value_error = (cache.values() - V).cwiseAbs();
  CHECK((key_error.colwise().maxCoeff().array() <= (K.colwise().maxCoeff() - K.colwise().minCoeff()).array() / 500)
            .all());
  CHECK((value_error.rowwise().maxCoeff().array() <= V.cwiseAbs().rowwise().maxCoeff().array() / 253).all());
  CHECK(key_error.topRows(64).maxCoeff() > 1e-3);
  CHECK(key_error.bottomRows(8).maxCoeff() == 0);
}

TEST_CASE("every kernel reads int8 as keys() and values() give it") {
  Random random(2);
  for (const Index width : {1, 17, 64, 128, 300}) {
    const Bytes cache = bytes_of(normal_matrix(700, width, random), normal_matrix(700, width + 3, random));
    const MatrixXf K = cache.keys(), V = cache.values();
    for (const Index n : {1, 2, 3, 70}) {
      const MatrixXf Q = normal_matrix(n, 4 * width, random);
      for (Options options : {Options{}, {.scale = 1e-30}, {.window_left = 333, .key_lengths = {601}}}) {
        options.heads = 4;
        options.kv_heads = 1;
        options.query_offset = at_end;
        CHECK(matrix_distance(cache.attend(Q, options), attention(Q, K, V, options)) <= kFloatError);
        const MatrixXf full = cache.attend(Q, options);
        options.precision = Precision::kFast;
        CHECK((cache.attend(Q, options) - full).norm() <= 4e-4 * full.norm());
      }
    }
  }
}

TEST_CASE("int8 stores the same numbers however the tokens came, and through any rollback within 64") {
  Random random(3);
  const MatrixXf K = normal_matrix(300, 16, random), V = normal_matrix(300, 16, random);
  Bytes cache({.key_width = 16});
  while (cache.size() < 300) {
    const Index at = cache.size(), count = std::min(300 - at, random.between(1, 9)), drafted = random.between(0, 40);
    cache.append(K.middleRows(at, count), V.middleRows(at, count));
    cache.append(normal_matrix(drafted, 16, random), normal_matrix(drafted, 16, random));
    cache.truncate(at + count);
    const Bytes at_once = bytes_of(K.topRows(at + count), V.topRows(at + count));
    CHECK((cache.keys() == at_once.keys() && cache.values() == at_once.values()));
  }
}

TEST_CASE("going far back into a page of int8 and filling it again never rounds its tokens twice") {
  Random random(4);
  Bytes cache = bytes_of(normal_matrix(200, 16, random), normal_matrix(200, 16, random));
  const MatrixXf K = cache.keys().topRows(30), V = cache.values().topRows(30);
  for (int round = 0; round < 5; ++round) {
    cache.truncate(30);
    cache.append(normal_matrix(170, 16, random), normal_matrix(170, 16, random));
    CHECK((cache.keys().topRows(30) == K && cache.values().topRows(30) == V));
  }
}

TEST_CASE("NaN, infinity and huge numbers do not spoil the other tokens of an int8 page") {
  Random random(5);
  const MatrixXf Q = normal_matrix(1, 32, random);
  for (const double odd : {kNaN, kInf, -kInf, 3e38, -1e30, 1e12, -1e5, 1e3}) {
    for (const Index count : {1, 20, 63}) {
      CAPTURE(odd);
      CAPTURE(count);
      MatrixXf K = normal_matrix(128, 32, random), V = normal_matrix(128, 32, random);
      const MatrixXf wanted = attention(Q, K.bottomRows(128 - count), V.bottomRows(128 - count));
      K.topLeftCorner(count, count == 1 ? 1 : 32).setConstant(static_cast<float>(odd));
      V.topRows(count).setConstant(static_cast<float>(odd));
      const Bytes cache = bytes_of(K, V);
      CHECK(matrix_distance(cache.keys().bottomRows(128 - count), K.bottomRows(128 - count)) < 0.02);
      const Eigen::RowVectorX<bool> mask =
          Eigen::RowVectorXi::LinSpaced(128, 0, 127).array() >= static_cast<int>(count);
      CHECK(matrix_distance(cache.attend(Q, {.mask = mask}), wanted) < 0.01);
    }
  }
}

}  // namespace heed::test
