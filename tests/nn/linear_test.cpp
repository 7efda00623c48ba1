// The packed linear layer, against loops in double.
#include <doctest/doctest.h>

#include <array>
#include <cfenv>
#include <cmath>
#include <heed/linear.hpp>
#include <heed/thread_pool.hpp>
#include <random>

#include "nn/packed_linear.hpp"
#include "support/checks.hpp"
#include "support/rounding.hpp"

namespace linear_test {

using heed::Activation;
using heed::Index;
using heed::Linear;
using heed::LinearOptions;
using heed::Precision;
using heed::WeightFormat;
using heed::test::check_refused;
using heed::test::has_matrix_unit;
using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Rows normal(Index rows, Index columns, unsigned seed, float deviation = 1) {
  std::minstd_rand random(seed);
  std::normal_distribution<float> draw(0, deviation);
  Rows result(rows, columns);
  for (float *x = result.data(), *end = x + result.size(); x != end; ++x) *x = draw(random);
  return result;
}

double activated(Activation f, double x) {
  if (f == Activation::kRelu) return std::max(x, 0.0);
  if (f == Activation::kGelu) return x * std::erfc(-x / std::sqrt(2)) / 2;
  if (f == Activation::kGeluTanh) return x * (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2;
  return f == Activation::kSilu ? x / (1 + std::exp(-x)) : x;
}

// The relative RMS error of y, which is NaN if y holds one.
double error_of(const Rows& y, const Rows& x, const Rows& w, const Rows& bias, const Rows& residual,
                const LinearOptions& options) {
  const auto sum = [&](Index i, Index j) {
    double total = bias.size() != 0 ? bias(j) : 0;
    const float* weight = &w(j, 0);
    for (const float *input = &x(i, 0), *end = input + x.cols(); input != end;) total += double{*input++} * *weight++;
    return total;
  };
  double squares = 0, wrong = 0;
  for (Index i = 0; i < y.rows(); ++i) {
    for (Index j = 0; j < y.cols(); ++j) {
      const double right = activated(options.activation, sum(i, j)) * (options.gated ? sum(i, y.cols() + j) : 1);
      squares += right * right;
      wrong += std::pow(right + (residual.size() != 0 ? residual(i, j) : 0) - y(i, j), 2);
    }
  }
  return std::sqrt(wrong / squares);
}

bool same(const Rows& a, const Rows& b) {
  return a.size() == b.size() && std::equal(a.data(), a.data() + a.size(), b.data());
}

struct Kind {
  WeightFormat weights;
  Precision precision;
  double error, bytes;  // at most; for each weight
};
constexpr Kind kKinds[] = {
    {WeightFormat::kFloat, Precision::kFull, 1e-6, 4},    {WeightFormat::kHalf, Precision::kFull, 4e-4, 2},
    {WeightFormat::kBfloat16, Precision::kFull, 3e-3, 2}, {WeightFormat::kInt8, Precision::kFull, 1e-2, 1},
    {WeightFormat::kHalf, Precision::kFast, 4e-4, 2},     {WeightFormat::kInt8, Precision::kFast, 1.4e-2, 1},
    {WeightFormat::kHalf, Precision::kFastest, 3e-3, 2},  {WeightFormat::kInt8, Precision::kFastest, 1.4e-2, 1}};

template <class Check>
void for_each_kind(const Check& check) {
  for (const Kind& kind : kKinds) {
    INFO("kind ", &kind - kKinds);
    check(kind, LinearOptions{.weights = kind.weights, .precision = kind.precision});
  }
}

TEST_CASE("linear: every format is right at each edge, and a row's bits depend on neither other rows nor threads") {
  heed::ThreadPool pool(3);
  // Rows, inputs and outputs.
  for (const auto& shape :
       {std::array<Index, 3>{1, 1, 70}, {3, 67, 192}, {5, 1101, 193}, {13, 513, 17}, {200, 70, 131}}) {
    INFO(shape[0], " × ", shape[1], " × ", shape[2]);
    const Rows x = normal(shape[0], shape[1], 1), bias = normal(1, shape[2], 2);
    const Rows w = normal(shape[2], shape[1], 3, 1 / std::sqrt(static_cast<float>(shape[1])));
    for_each_kind([&](const Kind& kind, const LinearOptions& options) {
      const Linear layer(w, bias, options);
      const Rows y = layer.forward(x);
      CHECK(error_of(y, x, w, bias, {}, options) < kind.error);
      CHECK(same(layer.forward(x, &pool), y));
      for (Index rows = 1; rows <= std::min<Index>(7, x.rows()); ++rows) {
        const Rows few = layer.forward(x.bottomRows(rows));
        CHECK((has_matrix_unit() ? (few - y.bottomRows(rows)).norm() < 2 * kind.error * few.norm()
                                 : same(few, y.bottomRows(rows))));
      }
    });
  }
}

TEST_CASE("linear: many rows are right with any epilogue, layout and number of threads, whatever other rows hold") {
  heed::ThreadPool pool(3);
  int variant = 0;
  for (const auto& shape : {std::array<Index, 3>{160, 128, 70}, {287, 94, 132}, {128, 1088, 36}}) {
    Rows x = normal(shape[0], shape[1], 1), spoiled = x;
    x.row(40) *= 1e-36F;
    x.middleRows(62, 4) *= 1e-13F;
    spoiled.row(3) *= 1e30F;
    spoiled(41, 5) = NAN;
    spoiled.bottomRows(shape[0] - 42) = x.bottomRows(shape[0] - 42);
    const Rows w = normal(shape[2], shape[1], 3, 1 / std::sqrt(static_cast<float>(shape[1])));
    for_each_kind([&](const Kind& kind, LinearOptions options) {
      CAPTURE(++variant);
      CHECK(error_of(Linear(w, options).forward(x).row(63), x.row(63), w, {}, {}, options) < 2 * kind.error);
      options.activation = variant % 3 == 0 ? Activation::kGelu : Activation::kNone;
      options.gated = variant % 5 == 0;
      const Rows bias = normal(1, variant % 7 < 3 ? shape[2] : 0, 2);
      const Linear layer(w, bias, options);
      const Rows residual = normal(shape[0], layer.outputs(), 4);
      Rows y = residual;
      layer.forward_into(y, x, y);
      CHECK(error_of(y, x, w, bias, residual, options) < 2 * kind.error);
      CHECK(same(layer.forward(Eigen::MatrixXf(x), residual, &pool), y));
      const Rows beside = layer.forward(spoiled, residual);
      CHECK(same(beside.bottomRows(shape[0] - 42), y.bottomRows(shape[0] - 42)));
      CHECK(beside.row(41).array().isNaN().all());
    });
  }
}

TEST_CASE("linear: inputs and weights that the matrix unit would flush keep their accuracy") {
  const Rows x = normal(128, 64, 1), w = normal(40, 64, 2);
  const auto error = [](const Rows& inputs, const Rows& weights) {
    return error_of(Linear(weights).forward(inputs), inputs, weights, {}, {}, {});
  };
  CHECK(error(x * 1e-36F, w) < 1e-6);
  CHECK(error(x, w * 1e-36F) < 1e-6);
  CHECK(error(x * 1e-18F, w * 1e-18F) < 1e-6);
  CHECK(error(Rows::Constant(128, 64, std::numeric_limits<float>::max()), w * 1e-3F) < 1e-6);
}

TEST_CASE("linear: many rows go to the matrix unit, and only there does kFastest differ from kFast") {
  const Rows x = normal(256, 64, 1), w = normal(40, 64, 2);
  const auto output = [&](Precision precision, Index rows) {
    return Linear(w, {.precision = precision}).forward(x.topRows(rows));
  };
  for (const Precision precision : {Precision::kFull, Precision::kFast, Precision::kFastest}) {
    CHECK(same(output(precision, 256).topRows(1), output(precision, 1)) != has_matrix_unit());
  }
  CHECK(same(output(Precision::kFastest, 256), output(Precision::kFast, 256)) != has_matrix_unit());
}

TEST_CASE("linear: bias, activation, gate and residual combine, in either storage order") {
  const Rows x = normal(19, 40, 1), w = normal(150, 40, 2, 0.15F);
  for_each_kind([&](const Kind& kind, LinearOptions options) {
    for (int variant = 0; variant < 20; ++variant) {
      CAPTURE(variant);
      options.activation = static_cast<Activation>(variant % 5);
      options.gated = variant / 5 % 2 == 1;
      const Rows bias = normal(1, variant < 10 ? 150 : 0, 3);
      const Linear layer(w, bias.transpose(), options);
      const Rows residual = normal(19, layer.outputs(), 4);
      Rows y = residual;
      layer.forward_into(y, x, y);
      CHECK(error_of(y, x, w, bias, residual, options) < 2 * kind.error);
      const Eigen::MatrixXf by_columns = x;
      CHECK(same(layer.forward(by_columns, residual), y));
      CHECK(same(layer.forward(x, Eigen::MatrixXf(residual)), y));
    }
  });
}

TEST_CASE("linear: a column-major row has the same bits alone and among others") {
  const Eigen::MatrixXf x = normal(2, 600, 1), row = x.row(0);
  const Rows w = normal(150, 600, 2);
  for_each_kind([&](const Kind&, LinearOptions options) {
    for (int variant = 0; variant < 8; ++variant) {
      CAPTURE(variant);
      options.activation = variant % 2 == 0 ? Activation::kNone : Activation::kSilu;
      options.gated = variant / 2 % 2 == 1;
      const Linear layer(w, normal(1, variant < 4 ? 150 : 0, 3), options);
      const Eigen::MatrixXf residual = normal(2, layer.outputs(), 4);
      CHECK(same(layer.forward(row), layer.forward(x).row(0)));
      CHECK(same(layer.forward(row, Eigen::MatrixXf(residual.row(0))), layer.forward(x, residual).row(0)));
    }
  });
}

TEST_CASE("linear: integers keep their bounds where inputs stand out, and their weights the other way") {
  for (const float ratio : {1e3F, 1e-3F, 30.0F, 1e7F, INFINITY}) {
    for (const Index every : {600, 50, 2}) {
      INFO("one input in ", every, " is ", ratio, " times the rest");
      Rows x = normal(every == 50 ? 128 : 9, 600, 1), w = normal(70, 600, 2);
      w.row(3) *= 1000;
      for (Index k = 1; k < 600; k += every) {
        x.col(k) *= std::min(ratio, 1e9F);
        w.col(k) /= ratio;
      }
      for_each_kind([&](const Kind& kind, const LinearOptions& options) {
        const bool is_fast = kind.precision != Precision::kFull && heed::detail::layer_kernels().shorts_are_faster;
        if (kind.weights != WeightFormat::kInt8 && !is_fast) return;
        const Linear layer(w, options);
        const Rows y = layer.forward(x);
        CHECK(error_of(y.rightCols(60), x, w.bottomRows(60), {}, {}, options) < 1.5 * kind.error);
        CHECK(same(layer.forward(Eigen::MatrixXf(x)), y));
        Rows kept(60, 600);
        for (Index row = 0; row < 60; ++row) kept.row(row) = layer.weight_row(10 + row);
        CHECK((kept - w.bottomRows(60)).norm() < kind.error * w.bottomRows(60).norm());
      });
    }
  }
}

TEST_CASE("linear: a few large weights cost the other outputs nothing") {
  const Rows x = normal(9, 128, 1);
  Rows w = normal(200, 128, 2);
  w(0, 5) = 300;
  w.col(70).setZero();
  w(1, 70) = 2;
  const LinearOptions options{.weights = WeightFormat::kInt8, .precision = Precision::kFast};
  CHECK(error_of(Linear(w, options).forward(x).rightCols(199), x, w.bottomRows(199), {}, {}, options) < 1.4e-2);
}

// A language model's head has such weights, which are alike for all tokens.
TEST_CASE("linear: weights that are large in every row, but not the largest, are rounded as finely as the rest") {
  const Rows ordinary = normal(200, 256, 2);
  for (const float offset : {2.0F, 3.0F, -3.5F}) {
    INFO("an offset of ", offset);
    Rows x = normal(50, 256, 1), w = ordinary;
    for (Index k = 5; k < 256; k += 40) {
      x.col(k) *= 30;
      w.col(k) = w.col(k).array() / 4 + offset;
    }
    const auto rounding_error = [&](const Rows& weights) {
      return (Linear(weights, {.weights = WeightFormat::kInt8}).forward(x) - Linear(weights).forward(x)).norm();
    };
    CHECK(rounding_error(w) < 1.6F * rounding_error(ordinary));
  }
}

TEST_CASE("linear: a row with a single weight spoils no other, and is right itself") {
  const LinearOptions options{.weights = WeightFormat::kInt8, .precision = Precision::kFast};
  for (const Index outputs : {2, 8, 256}) {
    for (const float ratio : {1.0F, 1e3F}) {
      INFO(outputs, " outputs, and an input that is ", ratio, " times the rest");
      Rows x = normal(50, 512, 1), w = normal(outputs, 512, 2);
      w.row(0) = Eigen::RowVectorXf::Unit(512, 7);
      x.col(7) *= ratio;
      w.col(7) /= ratio;
      const Rows y = Linear(w, options).forward(x);
      CHECK(error_of(y.rightCols(outputs - 1), x, w.bottomRows(outputs - 1), {}, {}, options) < 2e-2);
      CHECK(error_of(y.leftCols(1), x, w.topRows(1), {}, {}, options) < 2e-2);
    }
  }
}

TEST_CASE("linear: weights are kept small, in any runs of rows, and can be read back") {
  const Rows w = normal(384, 256, 1), x = normal(2, 256, 2);
  for_each_kind([&](const Kind& kind, LinearOptions options) {
    for (const bool gated : {false, true}) {
      options.gated = gated;
      const Linear layer(w, options);
      CHECK(static_cast<double>(layer.bytes()) <= 1.07 * kind.bytes * static_cast<double>(w.size()));
      for (const Index row : {0, 77, 192, 383}) CHECK((layer.weight_row(row) - w.row(row)).norm() < kind.error * 16);

      heed::detail::PackedLinear pieces(384, 256, heed::detail::Type::float32, options);
      for (Index first = 384 - 384 % 35; first >= 0; first -= 35) {
        pieces.set_weights(first, heed::detail::row_major(&w(first, 0), std::min<Index>(35, 384 - first), 256, 256));
      }
      Rows y(2, layer.outputs());
      pieces.forward({y.data(), 2, y.cols(), y.cols()}, {x.data(), 2, 256, 256}, {}, {});
      CHECK(same(y, layer.forward(x)));
    }
  });
  const Eigen::Matrix<Eigen::bfloat16, Eigen::Dynamic, Eigen::Dynamic> narrow = w.cast<Eigen::bfloat16>();
  CHECK(Linear(narrow).bytes() == 2 * w.size());
  CHECK(same(Linear(narrow).weight_row(5), narrow.row(5).cast<float>()));
}

TEST_CASE("linear: rows of any size keep their accuracy, and NaN stays in its row") {
  Rows w = normal(30, 600, 1), x = normal(7, 600, 2);
  w.row(0).setConstant(3);  // with row 0 of x, the largest sum of integers
  x.row(0).setConstant(-5);
  x.row(1) *= 1e30F;
  x.row(2) *= 1e-25F;
  x.row(3).setZero();
  x(4, 599) = NAN;
  x(5, 17) = INFINITY;
  for_each_kind([&](const Kind& kind, const LinearOptions& options) {
    const Rows y = Linear(w, options).forward(x);
    for (const Index i : {0, 1, 2, 6}) CHECK(error_of(y.row(i), x.row(i), w, {}, {}, options) < 2 * kind.error);
    const Rows large = Rows::Constant(1, 70, 3e38F), small = Rows::Constant(2, 70, 1e-3F);
    CHECK(error_of(Linear(small, options).forward(large), large, small, {}, {}, options) < 2 * kind.error);
    CHECK((y.row(3).array() == 0).all());
    CHECK(y.row(4).array().isNaN().all());
    CHECK(!y.row(5).array().isFinite().any());
  });
}

TEST_CASE("linear: the caller's rounding mode changes no bit" * doctest::skip(heed::test::kRoundingIsFixed)) {
  const Rows w = normal(30, 70, 1), x = normal(3, 70, 2);
  for_each_kind([&](const Kind&, const LinearOptions& options) {
    std::fesetround(FE_DOWNWARD);
    const Linear layer(w, options);
    const Rows y = layer.forward(x), row = layer.weight_row(3);
    std::fesetround(FE_TONEAREST);
    CHECK(same(y, Linear(w, options).forward(x)));
    CHECK(same(row, layer.weight_row(3)));
  });
}

TEST_CASE("linear: bad input is named") {
  const Rows w = normal(5, 5, 1);
  const Linear layer(w);
  Rows x = normal(4, 5, 2), y = x;
  CHECK(layer.forward(x.topRows(0)).cols() == 5);
  check_refused([&] { Linear(Rows(0, 3)); }, "0 × 3 weights");
  check_refused([&] { Linear(w, x); }, "bias is");
  check_refused([&] { Linear(w, {.gated = true}); }, "has 5 in all");
  check_refused([&] { Linear(w, {.weights = static_cast<WeightFormat>(9)}); }, "weights is 9");
  check_refused([&] { Linear(w * 1e6F, {.weights = WeightFormat::kHalf}); }, "too large");
  check_refused([&] { layer.weight_row(5); }, "row is 5");
  check_refused([&] { layer.forward(x.leftCols(4)); }, "X is");
  check_refused([&] { layer.forward(x, w); }, "residual is");
  check_refused([&] { layer.forward_into(y.topRows(3), x); }, "output is");
  check_refused([&] { layer.forward_into(x, x); }, "shares memory");
  check_refused([&] { layer.forward_into(y.topRows(3), x.topRows(3), y.bottomRows(3)); }, "shares memory");
  CHECK(same(x, y));
}

}  // namespace linear_test
