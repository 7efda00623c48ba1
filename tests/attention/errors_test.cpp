// Bad input is refused, in words that name the cause, before anything is written.
#include "heed/attention.hpp"
#include "support/checks.hpp"
#include "support/eigen.hpp"

namespace heed::test {
namespace {

using Eigen::MatrixXf;

MatrixXf ones(Index rows, Index cols) { return MatrixXf::Ones(rows, cols); }

void check_call(const MatrixXf& Q, const MatrixXf& K, const MatrixXf& V, const Options& options, const char* words) {
  MatrixXf output = MatrixXf::Constant(3, 4, 7);
  check_refused([&] { attention_into(output, Q, K, V, options); }, words);
  CHECK(output == MatrixXf::Constant(3, 4, 7));
}

void check_options(const Options& options, const char* words) {
  check_call(ones(3, 4), ones(5, 4), ones(5, 4), options, words);
}

}  // namespace

TEST_CASE("shapes that do not fit") {
  check_call(ones(3, 4), ones(5, 6), ones(5, 4), {}, "queries (3 x 4) and keys (5 x 6) differ");
  check_call(ones(3, 4), ones(5, 4), ones(6, 4), {}, "keys (5 x 4) and values (6 x 4)");
  check_call(ones(3, 0), ones(5, 0), ones(5, 4), {}, "queries have zero width");
  check_call(ones(3, 4), ones(5, 4), ones(5, 0), {}, "values have zero width");
  check_call(ones(2, 4), ones(5, 4), ones(5, 4), {}, "output is 3 x 4, but must be 2 x 4");
  check_call(ones(3, 6), ones(5, 4), ones(5, 4), {.heads = 3, .kv_heads = 2}, "3 heads are not a positive multiple");
}

TEST_CASE("options that do not fit") {
  check_options({.heads = 3}, "4 columns of queries do not divide into 3 heads");
  check_options({.heads = 0}, "heads is 0");
  check_options({.kv_heads = 0}, "kv_heads is 0");
  check_options({.scale = kNaN}, "scale is nan");
  check_options({.scale = kInf}, "scale is inf");
  check_options({.causal = true}, "3 queries and 5 keys");
  check_options({.window_right = 1}, "at_end the last");
  check_options({.alibi_slopes = {1}}, "needs a query_offset");
  check_options({.query_offset = 0, .window_left = -1}, "window_left is negative");
  check_options({.query_offset = 0, .window_right = -1}, "window_right is negative");
  check_options({.mask = ones(5, 1).array() > 0}, "transpose it");
  check_options({.mask = ones(3, 4).array() > 0}, "mask is 3 x 4");
  check_options({.bias = ones(2, 5)}, "bias is 2 x 5");
  check_options({.bias = ones(3, 5).cast<double>()}, "bias holds double");
  check_options({.key_lengths = {6}}, "key_lengths[0] is 6, outside 0 to 5");
  check_options({.key_lengths = {1, 2}}, "key_lengths has 2 entries");
  check_options({.softcap = -1}, "softcap is -1");
  check_options({.query_offset = 0, .alibi_slopes = {kInf}}, "slopes must be finite");
  check_options({.sinks = {1, 2}}, "sinks has 2 entries");
  check_options({.sinks = {kNaN}}, "sinks holds nan");
  check_options({.query_lengths = {-1}}, "query_lengths[0] is -1");
  check_options({.query_starts = {0, 3}}, "key_starts runs from 0 to 3");
  check_options({.query_starts = {0, 4, 3}, .key_starts = {0, 1, 5}}, "query_starts falls from 4 to 3");
  check_options({.key_starts = {0, 5}}, "query_starts has 0 entries");
  for (const double rate : {-0.1, 1.0, kNaN}) check_options({.dropout = rate}, "outside [0, 1)");
  check_options({.dropout = 0.1}, "dropout needs a dropout_seed");
}

TEST_CASE("views that do not fit") {
  std::vector<float> in(48), out(48);
  const View<float> x(in.data(), {2, 2, 3, 4}), y(out.data(), {2, 2, 3, 4}), single(in.data(), {1, 2, 3, 4});
  check_refused([&] { attention_into(y, x, x, x, {.heads = 4}); }, "heads is 4, but queries are [2, 2, 3, 4]");
  check_refused([&] { attention_into(y, x, x, x, {.kv_heads = 1}); }, "kv_heads is 1");
  check_refused([&] { attention_into(y, x, single, single); }, "differ in batch");
  check_refused([&] { attention_into(y, single, single, single); }, "must be [1, 2, 3, 4]");
  check_refused([&] { attention_into(y, x, View<float>(nullptr, x.shape()), x); }, "pointer of keys");
  check_refused([&] { attention_into(y, View<float>(in.data(), {2, 2, -3, 4}), x, x); }, "negative");
  check_refused([&] { attention_into(y, x, x, x, {.query_starts = {0, 3}}); }, "batch of 1");
  check_refused(
      [&] {
        attention_into(View<float>(out.data(), x.shape(), {24, 12, 3, 1}), x, x, x);
      },
      "strides of output");
}

TEST_CASE_TEMPLATE("an output may be any block of the inputs' matrix that shares no element", Matrix, MatrixXf,
                   RowMatrixXf) {
  Matrix all = Matrix::Ones(7, 9);
  const auto input = all.block(2, 3, 2, 2);
  for (Index row = 0; row <= 5; ++row) {
    for (Index col = 0; col <= 7; ++col) {
      const auto call = [&] { attention_into(all.block(row, col, 2, 2), ones(2, 2), ones(2, 2), input, {.heads = 2}); };
      if (std::abs(row - 2) < 2 && std::abs(col - 3) < 2) {
        check_refused(call, "shares memory with values");
      } else {
        CHECK_NOTHROW(call());
      }
    }
  }
  check_refused([&] { attention_into(all, ones(7, 2), ones(9, 2), ones(9, 9), {.bias = all}); }, "with bias");
}

TEST_CASE("gradients and states that do not fit") {
  const MatrixXf x = ones(3, 4);
  const auto other = attention_state(ones(2, 4), x, x);
  auto two_heads = attention_state(x, x, x, {.heads = 2});
  const auto same = [](float score, Index, Index, Index, Index) { return score; };
  check_refused([&] { attention_backward(ones(3, 5), x, x, x); }, "dOut is 3 x 5, but must be 3 x 4");
  check_refused([&] { attention_backward(x, x, x, x, other); }, "the state's output is 2 x 4");
  check_refused([&] { attention_backward(x, x, x, x, two_heads); }, "the state's maximum is 3 x 2");
  check_refused([&] { attention_backward(x, x, x, x, {.score_function = same}); }, "derivative");
  check_refused([&] { attention_backward(x, x, x, x, Options{}, {.bias = true}); }, "there is no bias");
  check_refused([&] { attention_backward(x, x, x, x, Options{}, {.sinks = true}); }, "there are no sinks");
  check_refused([&] { merge_into(two_heads, other); }, "the share's output is 2 x 4");
  check_refused([&] { merge_into(two_heads, two_heads); }, "shares memory");
}

}  // namespace heed::test
