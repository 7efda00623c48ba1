// Every parameter's gradient against finite differences, in double.
#include <doctest/doctest.h>

#include <cmath>

#include "seq2seq/loss.hpp"

using namespace heed::seq2seq;
using namespace heed::seq2seq::detail;
using heed::Index;

namespace {

// Sources and targets of unequal lengths, in no order, and with repeated tokens.
const Example kExamples[] = {{{1, 2}, {2}}, {{3, 1, 1, 2}, {1, 3, 2}}, {{2}, {3, 3}}};
const Batch kBatch = {&kExamples[0], &kExamples[1], &kExamples[2]};

Architecture sizes(Score score, Index layers) {
  return {.score = score,
          .embedding = 3,
          .encoder = 2,
          .decoder = score == Score::kGeneral ? 5 : 4,
          .attention = 3,
          .encoder_layers = layers};
}

void randomise(Network<double>& network) {
  Random random(7, Random::kParameters);
  for (Index i = 0; i < network.parameters.size(); ++i) network.parameters.values.push_back(random.uniform(0.9));
  network.parameters.gradients.assign(network.parameters.values.size(), NAN);
  network.pack(true);
}

void check_gradients(const Architecture& architecture, const Dropout& dropout, double label_smoothing) {
  Network<double> network(architecture, 4, 4);
  randomise(network);
  Loss<double> loss(network, label_smoothing, {});
  loss.forward(kBatch, dropout);
  loss.backward(dropout);

  constexpr double kStep = 1e-5;
  for (const TensorPlace& tensor : network.parameters.tensors) {
    INFO(tensor.name);
    double largest = 0;
    for (Index i = tensor.offset; i < tensor.offset + tensor.size; ++i) {
      const auto loss_at = [&](double value) {
        network.parameters.values[i] = value;
        network.pack(false);
        return loss.forward(kBatch, dropout);
      };
      const double value = network.parameters.values[i];
      const double slope = (loss_at(value + kStep) - loss_at(value - kStep)) / (2 * kStep);
      network.parameters.values[i] = value;
      REQUIRE(std::abs(network.parameters.gradients[i] - slope) < 1e-9);
      largest = std::max(largest, std::abs(slope));
    }
    CHECK(largest > 1e-6);
  }
}

}  // namespace

TEST_CASE("gradients match finite differences for every score") {
  for (const auto& score : score_names()) {
    INFO(score.first);
    check_gradients(sizes(score.second, 1), {}, 0);
    check_gradients(sizes(score.second, 2), {.rate = 0.2, .seed = 3, .step = 5}, 0.1);
  }
}

TEST_CASE("padding has no influence: a batch's loss is the mean of its pairs'") {
  for (const auto& score : score_names()) {
    Network<double> network(sizes(score.second, 2), 4, 4);
    randomise(network);
    Loss<double> loss(network, 0, {});
    double total = 0;
    for (const Example* example : kBatch)
      total += loss.forward({example}, {}) * static_cast<double>(example->target.size() + 1);
    CHECK(std::abs(loss.forward(kBatch, {}) - total / 9) < 1e-13);
  }
}

TEST_CASE("dropout keeps the mean, and each step and place has its own mask") {
  const auto dropped = [](Index step, Index place) {
    std::vector<float> x(20'000, 1.0F);
    Dropout{0.25, 1, step}.apply(MatrixOf<float>{x.data(), 200, 100, 100}, place);
    return x;
  };
  const std::vector<float> x = dropped(0, 0);
  CHECK(std::abs(std::ranges::count(x, 0.0F) - 5000) < 250);
  CHECK(std::ranges::count(x, 0.0F) + std::ranges::count(x, 4.0F / 3) == 20'000);
  CHECK((x == dropped(0, 0) && x != dropped(1, 0) && x != dropped(0, 1)));
}
