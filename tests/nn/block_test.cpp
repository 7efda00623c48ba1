#include <heed/activate.hpp>
#include <heed/multi_head_attention.hpp>
#include <heed/parameter_list.hpp>
#include <heed/thread_pool.hpp>
#include <heed/transformer_block.hpp>
#include <set>
#include <vector>

#include "nn/layer_checks.hpp"
#include "support/rounding.hpp"

namespace {

using heed::Activation, heed::BlockShape, heed::Index, heed::NormKind, heed::Options;
using heed::test::distance, heed::test::Rows;
using Block = heed::TransformerBlock<double>;
using FloatBlock = heed::TransformerBlock<float>;

// Calls visit(a's matrix, b's matrix) for each matrix of two sets of parameters.
template <class A, class B, class Visit>
void for_both(A& a, B& b, const Visit& visit) {
  const auto both = [&](auto& x, auto& y) {
    visit(x.weight, y.weight);
    visit(x.bias, y.bias);
  };
  for (std::size_t i = 0; i < 3; ++i) {
    both(a.all()[i]->norm, b.all()[i]->norm);
    both(a.all()[i]->input, b.all()[i]->input);
    both(a.all()[i]->output, b.all()[i]->output);
  }
}

FloatBlock in_float(const Block& block) {
  FloatBlock result(block.shape());
  for_both(result.parameters(), block.parameters(),
           [](auto& to, const auto& from) { to = from.template cast<float>(); });
  return result;
}

Rows affine(const Rows& x, const heed::Projection<double>& layer) {
  Rows y = x.lazyProduct(layer.weight.transpose());
  if (layer.bias.size() > 0) y.rowwise() += layer.bias;
  return y;
}

// This is the block's definition, from Eigen's products and heed's other parts.
Rows plain_block(const Block& block, Rows x, const Rows& memory, const Options& options, Options cross) {
  const BlockShape& shape = block.shape();
  const auto add = [&](const Block::Sublayer& own, const auto& f) {
    const auto norm = [&](const Rows& rows) -> Rows {
      const heed::NormOptions epsilon{.epsilon = shape.norm_epsilon};
      return shape.norm == NormKind::kRms ? heed::rms_norm(rows, own.norm.weight, epsilon)
                                          : heed::layer_norm(rows, own.norm.weight, own.norm.bias, epsilon);
    };
    x = shape.norm_first ? Rows(x + f(own, norm(x))) : norm(x + f(own, x));
  };
  const auto attend = [&](const Block::Sublayer& own, const Rows& from, const Rows& to, const Options& own_options) {
    const bool is_cross = &own == &block.parameters().cross_attention;
    heed::MultiHeadAttention<double> layer({.width = shape.width,
                                            .heads = shape.heads,
                                            .kv_heads = shape.kv_heads,
                                            .head_width = shape.head_width,
                                            .biases = shape.biases,
                                            .rotary = is_cross ? std::nullopt : shape.rotary});
    Index first = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      heed::Projection<double>& part = *layer.parameters().all()[i];
      part.weight = own.input.weight.middleRows(first, part.weight.rows());
      if (shape.biases) part.bias = own.input.bias.segment(first, part.weight.rows());
      first += part.weight.rows();
    }
    layer.parameters().output = own.output;
    return layer.forward(from, to, to, own_options);
  };
  add(block.parameters().attention, [&](const auto& own, const Rows& h) { return attend(own, h, h, options); });
  if (shape.cross_attention) {
    cross.query_starts = options.query_starts;
    add(block.parameters().cross_attention,
        [&](const auto& own, const Rows& h) { return attend(own, h, memory, cross); });
  }
  add(block.parameters().feed_forward, [&](const auto& own, const Rows& h) {
    const Rows wide = affine(h, own.input);
    Rows hidden = heed::activate(wide.leftCols(shape.hidden), shape.activation);
    if (shape.gated) hidden.array() *= wide.rightCols(shape.hidden).array();
    return affine(hidden, own.output);
  });
  return x;
}

struct BlockCase : heed::test::NormalDraws {
  Index between(Index least, Index most) { return least + static_cast<Index>(random()) % (most - least + 1); }
  bool coin() { return between(0, 1) == 1; }

  // The biases and the norms' weights are not left at their first values.
  void make(const BlockShape& shape, Index n, Index m = 0) {
    block = Block(shape, between(0, 99));
    for_both(block.parameters(), block.parameters(), [&](auto& matrix, auto& /*same*/) {
      if (matrix.IsVectorAtCompileTime) matrix += 0.3 * normal(1, matrix.size());
    });
    x = normal(n, shape.width);
    memory = normal(m, shape.width);
    d_output = normal(n, shape.width);
  }

  // Some cases have enough rows for the weights to be packed.
  void make_any(int number) {
    BlockShape shape{.width = between(3, 20), .heads = 2 * between(1, 2), .hidden = between(1, 40)};
    shape.kv_heads = coin() ? shape.heads : 1;
    shape.head_width = 2 * between(1, 4);
    shape.norm_first = coin(), shape.gated = coin(), shape.biases = coin(), shape.cross_attention = coin();
    shape.activation = static_cast<Activation>(between(0, 4));
    shape.norm = coin() ? NormKind::kLayer : NormKind::kRms;
    if (coin()) shape.rotary = heed::Rotary{.base = 30};
    const Index side = between(2, 8), n = side * side, m = between(2, 9);
    make(shape, n, shape.cross_attention ? m : 0);
    options = cross = {};
    if (number % 4 == 1) options = {.causal = true, .query_starts = {0, 1, n}}, cross.key_starts = {0, m - 1, m};
    if (number % 4 == 2) options.grid = {.sizes = {side, side}, .window = {2, 1}};
    if (number % 4 != 3) return;
    Eigen::MatrixXi neighbours(n, 2);
    for (int i = 0; i < n; ++i) neighbours.row(i) << i, (i + 1) % static_cast<int>(n);
    options.neighbours = std::move(neighbours);
  }

  Block::Saved saving() const {
    return block.shape().cross_attention ? block.forward_saving(x, memory, options, cross)
                                         : block.forward_saving(x, options);
  }

  template <class AnyBlock>
  Rows output_of(const AnyBlock& any) const {
    using Matrix = typename AnyBlock::Matrix;
    const Matrix input = x.cast<typename Matrix::Scalar>(), source = memory.cast<typename Matrix::Scalar>();
    const Matrix y =
        any.shape().cross_attention ? any.forward(input, source, options, cross) : any.forward(input, options);
    return y.template cast<double>();
  }

  template <class Variable>
  void check_gradient(Variable& variable, const Rows& gradient) {
    check_slope(variable, gradient, [&] { return saving().output().cwiseProduct(d_output).sum(); });
  }

  void check_all_gradients() {
    const Block::Gradients gradients = block.backward(d_output, saving());
    check_gradient(x, gradients.input);
    if (block.shape().cross_attention) check_gradient(memory, gradients.memory);
    for_both(block.parameters(), gradients.parameters, [&](auto& own, const auto& d) {
      if (own.size() > 0) check_gradient(own, d);
    });
  }

  Block block{{.width = 1, .hidden = 1}};
  Rows x, memory, d_output;
  Options options, cross;
};

TEST_CASE_FIXTURE(BlockCase, "block: random blocks follow their definition, in double, in float and packed") {
  for (int number = 0; number < 40; ++number) {
    CAPTURE(number);
    make_any(number);
    const Rows wanted = plain_block(block, x, memory, options, cross);
    CHECK(distance(output_of(block), wanted) < 1e-13);
    CHECK(distance(saving().output(), wanted) < 1e-13);
    CHECK(distance(output_of(in_float(block)), wanted) < 1e-5);
    CHECK(distance(output_of(block.pack()), wanted) < 1e-5);
  }
}

TEST_CASE_FIXTURE(BlockCase, "block: the gradients of random blocks agree with finite differences, under dropout too") {
  for (int number = 0; number < 24; ++number) {
    CAPTURE(number);
    make_any(number);
    if (number % 3 == 0) {
      BlockShape shape = block.shape();
      shape.dropout = 0.2;
      make(shape, x.rows(), memory.rows());
      options.dropout_seed = number;
    }
    check_all_gradients();
  }
}

TEST_CASE_FIXTURE(BlockCase, "block: the terms of both attentions have gradients") {
  make({.width = 6, .heads = 2, .hidden = 5, .cross_attention = true}, 7, 4);
  Rows table = normal(2, 5), bias = normal(7, 4);
  options.relative_bias = table;
  cross.bias = bias;
  cross.sinks = {0.5, -1};
  const auto gradients = block.backward(d_output, saving(), {.relative_bias = true}, {.bias = true, .sinks = true});
  check_gradient(table, gradients.relative_bias);
  check_gradient(bias, gradients.cross.bias);
  Eigen::Map<Rows> sinks(cross.sinks.data(), 2, 1);
  check_gradient(sinks, gradients.cross.sinks);
}

TEST_CASE_FIXTURE(BlockCase, "block: dropout is for training alone, and follows both seeds") {
  const BlockShape shape{.width = 8, .heads = 2, .hidden = 16, .dropout = 0.5};
  make(shape, 20);
  CHECK(distance(block.forward(x), plain_block(block, x, {}, {}, {})) < 1e-13);
  CHECK_REFUSED(block.forward_saving(x), "dropout_seed");
  const auto dropped = [&](const Block& own, Index seed) {
    return own.forward_saving(x, {.dropout_seed = seed}).output();
  };
  Block twin(shape, 100);
  twin.parameters() = block.parameters();
  CHECK(distance(dropped(block, 1), dropped(block, 1)) == 0);
  CHECK(distance(dropped(block, 1), dropped(block, 2)) > 0.1);
  CHECK(distance(dropped(block, 1), dropped(twin, 1)) > 0.1);
}

TEST_CASE("block: dropout draws anew for each row, column and sublayer") {
  Block block({.width = 64, .hidden = 4, .norm_first = true, .dropout = 0.25});
  for_both(block.parameters(), block.parameters(), [](auto& matrix, auto& /*same*/) { matrix.setZero(); });
  block.parameters().attention.output.bias.setConstant(0.75);
  block.parameters().feed_forward.output.bias.setConstant(1.5);
  // Each number tells which sublayers were kept: 1 for attention, plus 2 for the feed-forward network.
  const Rows kept = block.forward_saving(Rows::Zero(600, 64), {.dropout_seed = 1}).output().array().round();

  for (const auto& [outcome, sixteenths] : {std::pair{0, 1.0}, {1, 3.0}, {2, 3.0}, {3, 9.0}}) {
    const double share = (kept.array() == outcome).cast<double>().mean();
    CHECK(std::abs(share - sixteenths / 16) < 0.01);
  }
  const auto rows_differ = [](const Rows& matrix) {
    std::set<std::vector<double>> rows;
    for (const auto& row : matrix.rowwise()) rows.emplace(row.begin(), row.end());
    return static_cast<Index>(rows.size()) == matrix.rows();
  };
  CHECK(rows_differ(kept));
  CHECK(rows_differ(kept.transpose()));
}

TEST_CASE_FIXTURE(BlockCase, "block: padding that holds NaN reaches no other row and no gradient") {
  for (const bool norm_first : {false, true}) {
    for (const Activation activation : {Activation::kRelu, Activation::kGelu}) {
      make({.width = 8, .hidden = 9, .norm_first = norm_first, .activation = activation, .cross_attention = true}, 60,
           5);
      options = cross = {};
      const Block::Saved clean = saving();
      const Block::Gradients wanted = block.backward(d_output, clean);
      for (Rows* rows : {&x, &memory, &d_output}) {
        rows->conservativeResize(rows->rows() + 2, 8);
        rows->bottomRows(2).setConstant(rows == &d_output ? 0 : NAN);
      }
      options = {.key_lengths = {60}, .query_lengths = {60}};
      cross.key_lengths = {5};
      const Block::Gradients padded = block.backward(d_output, saving());
      CHECK(distance(saving().output().topRows(60), clean.output()) < 1e-13);
      CHECK(distance(padded.input.topRows(60), wanted.input) < 1e-13);
      CHECK((padded.input.bottomRows(2).isZero(0) && padded.memory.bottomRows(2).isZero(0)));
      for_both(padded.parameters, wanted.parameters,
               [](const Rows& a, const Rows& b) { CHECK(distance(a, b) < 1e-13); });
    }
  }
}

TEST_CASE_FIXTURE(BlockCase, "block: no tokens give zero gradients, and an empty memory adds only a bias") {
  make({.width = 4, .hidden = 3, .cross_attention = true}, 0, 2);
  const Block::Gradients none = block.backward(d_output, saving());
  CHECK((none.input.rows() == 0 && none.memory.rows() == 2 && none.memory.isZero(0)));
  for_both(none.parameters, block.parameters(),
           [](const Rows& d, const Rows& own) { CHECK(distance(d, 0 * own) == 0); });
  CHECK(output_of(block.pack()).rows() == 0);

  make(block.shape(), 3, 0);
  CHECK(distance(output_of(block.pack()), plain_block(block, x, memory, {}, {})) < 1e-5);
  check_all_gradients();
}

TEST_CASE_FIXTURE(BlockCase, "block: threads, layouts, rounding modes and other passes change no bit") {
  make({.width = 64, .heads = 4, .hidden = 96, .gated = true, .dropout = 0.1}, 700);
  const FloatBlock own = in_float(block);
  const FloatBlock::Matrix input = x.cast<float>(), d = d_output.cast<float>();
  heed::ThreadPool pool(3);
  const auto saved = own.forward_saving(input, {.query_starts = {0, 300, 700}, .dropout_seed = 4});
  const auto other = heed::test::rounding(FE_UPWARD, [&] {
    const auto pass = own.forward_saving(Eigen::MatrixXf(input),
                                         {.executor = &pool, .query_starts = {0, 300, 700}, .dropout_seed = 4});
    CHECK((pass.output() == saved.output()));
    return own.backward(Eigen::MatrixXf(d), pass);
  });
  own.forward(d);
  const auto gradients = own.backward(d, saved);
  CHECK((gradients.input == other.input));
  for_both(gradients.parameters, other.parameters, [](const auto& a, const auto& b) { CHECK((a == b)); });
}

template <class AnyBlock>
void check_decoding(const AnyBlock& block, const BlockCase& c, double tolerance) {
  using Matrix = typename AnyBlock::Matrix;
  using Cache = heed::KvCache<typename Matrix::Scalar>;
  const Matrix x = c.x.cast<typename Matrix::Scalar>(), memory = c.memory.cast<typename Matrix::Scalar>();
  const Rows wanted = plain_block(c.block, c.x, c.memory, {.causal = true}, {});
  const auto check = [&](const Matrix& y, const Rows& right) {
    CHECK(distance(y.template cast<double>(), right) < tolerance);
  };
  Cache cache(block.cache_shape()), fresh = cache, source = cache;
  block.append(source, memory);
  check(block.decode(cache, x.topRows(5), source), wanted.topRows(5));
  CHECK_REFUSED(block.decode(cache, x.row(5), source, {}, {.softcap = -1}), "softcap");
  check(block.decode(cache, x.row(5), source), wanted.row(5));

  const std::array caches{&cache, &fresh};
  Matrix next(3, x.cols());
  next << x.row(6), x.topRows(2);
  const Matrix y = block.decode_all(caches, next, std::array{&source, &source}, {.query_starts = {0, 1, 3}});
  check(y.row(0), wanted.row(6));
  check(y.bottomRows(2), wanted.topRows(2));
  CHECK_REFUSED(block.decode_all(caches, x.topRows(2), std::array{&source}), "1 memories for 2 caches");
  CHECK((cache.size() == 7 && fresh.size() == 2));
}

TEST_CASE_FIXTURE(BlockCase, "block: decoding agrees with one causal pass, and a failure leaves the caches alone") {
  make({.width = 8, .heads = 2, .hidden = 12, .kv_heads = 1, .cross_attention = true, .rotary = {{.base = 20}}}, 7, 4);
  check_decoding(block, *this, 1e-13);
  check_decoding(block.pack(), *this, 1e-5);

  make({.width = 8, .hidden = 12, .norm_first = true}, 4);
  heed::KvCache<double> cache(block.cache_shape());
  const Rows wanted = block.forward(x, {.causal = true});
  CHECK(distance(block.decode(cache, x.topRows(3)), wanted.topRows(3)) < 1e-13);
  CHECK(distance(block.decode_all(std::array{&cache}, x.row(3), options), wanted.row(3)) < 1e-13);
}

TEST_CASE_FIXTURE(BlockCase, "block: each weight format keeps its accuracy and its size") {
  using heed::Precision, heed::WeightFormat;
  make({.width = 128, .heads = 4, .hidden = 256, .activation = Activation::kSilu, .gated = true}, 40);
  const Rows wanted = block.forward(x);
  const Index full = block.pack().bytes();
  for (const auto& [format, tolerance, share] : {std::tuple{WeightFormat::kHalf, 1e-3, 0.55},
                                                 {WeightFormat::kBfloat16, 1e-2, 0.55},
                                                 {WeightFormat::kInt8, 2e-2, 0.35}}) {
    const heed::PackedTransformerBlock packed = in_float(block).pack(format);
    CHECK(distance(output_of(packed), wanted) < tolerance);
    CHECK(static_cast<double>(packed.bytes()) < share * static_cast<double>(full));
  }
  CHECK(distance(output_of(block.pack(WeightFormat::kFloat, Precision::kFast)), wanted) < 1e-3);
}

TEST_CASE("block: its defaults and its names are PyTorch's") {
  FloatBlock encoder({.width = 4}), decoder({.width = 4, .hidden = 2, .biases = false, .cross_attention = true});
  CHECK(encoder.parameters().feed_forward.input.weight.rows() == 2048);
  CHECK(heed::ParameterList<>().add("", encoder).names() ==
        std::vector<std::string>{"linear1.bias", "linear1.weight", "linear2.bias", "linear2.weight", "norm1.bias",
                                 "norm1.weight", "norm2.bias", "norm2.weight", "self_attn.in_proj_bias",
                                 "self_attn.in_proj_weight", "self_attn.out_proj.bias", "self_attn.out_proj.weight"});
  CHECK(heed::ParameterList<>().add("d", decoder).names() ==
        std::vector<std::string>{"d.linear1.weight", "d.linear2.weight", "d.multihead_attn.in_proj_weight",
                                 "d.multihead_attn.out_proj.weight", "d.norm1.weight", "d.norm2.weight",
                                 "d.norm3.weight", "d.self_attn.in_proj_weight", "d.self_attn.out_proj.weight"});
}

TEST_CASE_FIXTURE(BlockCase, "block: bad input is named") {
  CHECK_REFUSED(Block({}), "width is 0");
  CHECK_REFUSED(Block({.width = 6, .heads = 4}), "heads (4) must divide its width (6)");
  CHECK_REFUSED(Block({.width = 6, .hidden = 0}), "hidden is 0");
  CHECK_REFUSED(Block({.width = 6, .dropout = 1}), "dropout is 1");
  make({.width = 6, .heads = 2, .hidden = 4}, 3);
  const Block decoder({.width = 6, .heads = 2, .hidden = 4, .cross_attention = true});
  CHECK_REFUSED(block.forward(normal(3, 5)), "needs 6 columns");
  CHECK_REFUSED(block.forward(x, {.heads = 3}), "heads is 3");
  CHECK_REFUSED(block.forward(x, x), "takes no memory");
  CHECK_REFUSED(decoder.forward(x), "needs a memory");
  CHECK_REFUSED(decoder.forward(x, normal(2, 7)), "the memory is");
  CHECK_REFUSED(block.backward(normal(2, 6), saving()), "dOut");
  CHECK_REFUSED(block.backward(x, Block::Saved()), "Saved is empty");
  CHECK_REFUSED(decoder.backward(x, saving()), "another shape");
  CHECK_REFUSED(block.backward(x, saving(), {.bias = true}), "bias");
  CHECK_REFUSED(block.backward(x, saving(), {}, {.sinks = true}), "this block has none");
  block.parameters().feed_forward.output.weight = normal(4, 6);
  CHECK_REFUSED(block.forward(x), "feed_forward.output.weight is 4 x 6, but must be 6 x 4");
  CHECK_REFUSED(block.pack(), "feed_forward.output.weight");
}

}  // namespace
