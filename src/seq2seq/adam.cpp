#include "seq2seq/adam.hpp"

#include <cmath>
#include <numbers>
#include <stdexcept>

namespace heed::seq2seq::detail {
namespace {

constexpr double kWarmUp = 0.05;
constexpr float kMeanDecay = 0.9F;
constexpr float kSquareDecay = 0.999F;
constexpr float kEpsilon = 1e-8F;
constexpr float kFloor = 1e-15F;  // added to gradients, or a rare token's means would decay to slow subnormal numbers

double norm(const std::vector<float>& x) {
  float square = 0;
  const Matrices<const float> row{x.data(), 1, std::ssize(x), std::ssize(x)};
  operations<float>().multiply({&square, 1, 1, 1}, row, row.transposed(), false);
  return std::sqrt(square);
}

}  // namespace

double one_cycle(Index step, Index steps) {
  const double done = (static_cast<double>(step) + 0.5) / static_cast<double>(steps);
  return done < kWarmUp ? done / kWarmUp : (1 + std::cos(std::numbers::pi * (done - kWarmUp) / (1 - kWarmUp))) / 2;
}

void Adam::update(Parameters<float>& parameters, const TrainingOptions& options, Index step, Index steps) {
  const double length = norm(parameters.gradients);
  if (!std::isfinite(length)) {
    throw std::runtime_error("training diverged at step " + std::to_string(step + 1) + "; try a lower rate");
  }
  const double rate = options.rate * one_cycle(step, steps);
  const auto taken = static_cast<double>(step + 1);
  const double root_bias = std::sqrt(1 - std::pow(kSquareDecay, taken));
  const auto clip = static_cast<float>(length > options.clip ? options.clip / length : 1);
  const auto keep = static_cast<float>(1 - rate * options.weight_decay);
  const auto gain = static_cast<float>(rate * root_bias / (1 - std::pow(kMeanDecay, taken)));
  const auto epsilon = static_cast<float>(kEpsilon * root_bias);

  const float* const gradient = parameters.gradients.data();
  float* const value = parameters.values.data();
  in_parts(options.executor, parameters.size(), [=, m = mean.data(), v = square.data()](Index first, Index size) {
    for (Index i = first; i < first + size; ++i) {
      const float g = clip * gradient[i] + kFloor;
      m[i] = kMeanDecay * m[i] + (1 - kMeanDecay) * g;
      v[i] = kSquareDecay * v[i] + (1 - kSquareDecay) * g * g;
      value[i] = keep * value[i] - gain * m[i] / (std::sqrt(v[i]) + epsilon);
    }
  });
}

}  // namespace heed::seq2seq::detail
