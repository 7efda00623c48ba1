// The dispatched operations, against plain loops in long double.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "heed/thread_pool.hpp"
#include "nn/kernels/layer_kernels.hpp"
#include "nn/multiply.hpp"

namespace {

using heed::Index;
using namespace heed::detail;

enum Layout { kRowMajor, kColumnMajor, kStrided };

template <class T>
constexpr long double kEpsilon = std::numeric_limits<T>::epsilon();

// Numbers in ±1, with NaN in the gaps between them, so that a stray read or write shows.
template <class T>
struct Sample : MatrixOf<T> {
  Sample(Index m, Index n, unsigned seed, Layout layout = kRowMajor) {
    const Index row_steps[] = {n + 3, 1, 2 * n + 1};
    const Index col_steps[] = {1, m + 3, 2};
    storage.assign(static_cast<std::size_t>(2 * (m + 3) * (n + 3)), std::numeric_limits<T>::quiet_NaN());
    static_cast<MatrixOf<T>&>(*this) = {storage.data(), m, n, row_steps[layout], col_steps[layout]};
    std::minstd_rand random(seed);
    for (Index i = 0; i < m * n; ++i) at(i / n, i % n) = static_cast<T>(random() % 2001) / 1000 - 1;
  }
  Sample(const Sample&) = delete;

  T& at(Index i, Index j) const { return this->row(i)[j * this->col_step]; }
  bool gaps_are_untouched() const {
    return std::count_if(storage.begin(), storage.end(), [](T x) { return !std::isnan(x); }) == this->rows * this->cols;
  }

  std::vector<T> storage;
};

template <class T>
bool is_product(const Sample<T>& out, const Sample<T>& a, const Sample<T>& b, const Sample<T>* start) {
  bool right = out.gaps_are_untouched();
  for (Index i = 0; i < out.rows; ++i) {
    for (Index j = 0; j < out.cols; ++j) {
      long double sum = start != nullptr ? start->at(i, j) : 0;
      for (Index k = 0; k < a.cols; ++k) sum += static_cast<long double>(a.at(i, k)) * b.at(k, j);
      right = right && std::abs(out.at(i, j) - sum) <= kEpsilon<T> * static_cast<long double>(a.cols + 1);
    }
  }
  return right;
}

// Rows, depth and columns: empty ones, each short cut, and one past each block size.
constexpr std::array<Index, 3> kShapes[] = {{0, 3, 2},    {3, 0, 16},  {7, 0, 5},   {2, 3, 0},    {1, 1, 1},
                                            {1, 37, 9},   {3, 20, 80}, {9, 1, 32},  {5, 257, 17}, {27, 18, 131},
                                            {31, 9, 128}, {387, 5, 7}, {6, 3, 515}, {7, 1030, 3}, {97, 4, 48}};

}  // namespace

TEST_CASE_TEMPLATE("a product is right in every layout, set or accumulated", T, float, double) {
  for (const auto& shape : kShapes) {
    for (int variant = 0; variant < 54; ++variant) {
      INFO(shape[0], " × ", shape[1], " × ", shape[2], ", variant ", variant);
      const bool accumulate = variant >= 27;
      const Sample<T> a(shape[0], shape[1], 1, static_cast<Layout>(variant % 3));
      const Sample<T> b(shape[1], shape[2], 2, static_cast<Layout>(variant / 3 % 3));
      const Sample<T> out(shape[0], shape[2], 3, static_cast<Layout>(variant / 9 % 3));
      const Sample<T> start(shape[0], shape[2], 3);
      multiply(out, a, b, accumulate ? adding_to(out) : Epilogue{});
      REQUIRE(is_product(out, a, b, accumulate ? &start : nullptr));
    }
  }
}

TEST_CASE_TEMPLATE("a packed product is right, and a row's bits do not depend on the other rows", T, float, double) {
  for (const auto& shape : kShapes) {
    INFO(shape[0], " × ", shape[1], " × ", shape[2]);
    const Sample<T> a(shape[0], shape[1], 1);
    const Sample<T> b(shape[1], shape[2], 2, kColumnMajor);
    const Sample<T> start(shape[0], shape[2], 3);
    const Sample<T> together(shape[0], shape[2], 3);
    const Sample<T> apart(shape[0], shape[2], 3);
    if (b.rows == 0) continue;
    PackedMatrix packed = PackedMatrix::in_one_block(b);
    packed.set_columns(0, b);
    multiply(together, a, packed, adding_to(together));
    REQUIRE(is_product(together, a, b, &start));
    for (Index i = 0; i < a.rows; ++i) {
      const Matrix row = apart.row_block({i, i + 1});
      multiply(row, a.row_block({i, i + 1}), packed, adding_to(row));
      REQUIRE(std::equal(apart.row(i), apart.row(i) + apart.cols, together.row(i)));
    }
  }
}

TEST_CASE("threads split a product's rows and columns, and change no bit") {
  heed::ThreadPool pool(3);
  for (const auto& shape : {std::array<Index, 3>{1, 300, 777}, {4, 900, 390}, {101, 130, 200}, {769, 300, 9}}) {
    for (const Layout layout : {kRowMajor, kColumnMajor}) {
      const Sample<float> a(shape[0], shape[1], 1);
      const Sample<float> b(shape[1], shape[2], 2, layout);
      const Sample<float> bias(1, shape[2], 3);
      const Sample<float> alone(shape[0], shape[2], 4);
      const Sample<float> together(shape[0], shape[2], 5);
      multiply(alone, a, b, {bias});
      multiply(together, a, b, {bias}, &pool);
      for (Index i = 0; i < a.rows; ++i) REQUIRE(std::equal(alone.row(i), alone.row(i) + alone.cols, together.row(i)));
    }
  }
}

TEST_CASE_TEMPLATE("softmax is stable, and stays within its columns", T, float, double) {
  const std::vector<Index> lengths = {1, 7, 16, 37};
  const Sample<T> in(4, 37, 1);
  const Sample<T> out(4, 37, 2);
  for (Index j = 0; j < 37; ++j) in.at(3, j) += 5000;
  std::array<T, 4> log_sums{};
  for (std::size_t row = 0; row < 4; ++row) {
    const auto i = static_cast<Index>(row);
    std::fill_n(out.row(i), 37, T(0));
    const Range columns{0, lengths[row]};
    part_kernels<T>().softmax(out.block({i, i + 1}, columns), in.block({i, i + 1}, columns), 2, &log_sums[row]);
    CHECK(out.gaps_are_untouched());
    const auto term = [&](Index j) { return j < lengths[row] ? std::exp(2.0L * (in.at(i, j) - in.at(i, 0))) : 0; };
    long double sum = 0;
    for (Index j = 0; j < 37; ++j) sum += term(j);
    for (Index j = 0; j < 37; ++j) CHECK(std::abs(out.at(i, j) - term(j) / sum) <= 16 * kEpsilon<T> * term(j) / sum);
    const long double log_sum = std::log(sum) + 2.0L * in.at(i, 0);
    CHECK(std::abs(log_sums[row] - log_sum) <= 8 * kEpsilon<T> * (1 + std::abs(log_sum)));
  }
}
