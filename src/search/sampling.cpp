#include "search/sampling.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "search/largest.hpp"

namespace heed::detail {

Sampler::Sampler(const SamplingRule& rule) : rule_(rule), random_(rule.seed) {
  require(rule.temperature >= 0 && std::isfinite(rule.temperature), "the temperature is ", rule.temperature,
          ", but must be finite and not negative");
  require(rule.top_k >= 0, "top_k is ", rule.top_k, ", but must not be negative");
  require(rule.top_p >= 0 && rule.top_p <= 1, "top_p is ", rule.top_p, ", but must be from 0 to 1");
}

Index Sampler::choose(std::span<const float> logits) {
  Index best = 0;
  float top = -INFINITY;
  for_each_above(logits, top, [&](Index token) {
    require(logits[token] < INFINITY, "the model's weights are too large: its scores overflow");
    best = token;
    top = logits[token];
  });
  if (rule_.temperature == 0 || top == -INFINITY) return best;

  choices_.clear();
  for (Index token = 0; token < std::ssize(logits); ++token) {
    choices_.push_back({std::exp((logits[token] - top) / rule_.temperature), token});
  }
  const auto likelier = [&](const Choice& a, const Choice& b) {
    return std::pair(logits[a.token], b.token) > std::pair(logits[b.token], a.token);
  };
  const auto total_weight = [&] {
    double total = 0;
    for (const Choice& choice : choices_) total += choice.weight;
    return total;
  };
  if (rule_.top_k > 0 && rule_.top_k < std::ssize(choices_)) {
    std::ranges::partial_sort(choices_, choices_.begin() + rule_.top_k, likelier);
    choices_.resize(rule_.top_k);
  }
  if (rule_.top_p < 1) {
    const double total = total_weight();
    // Tokens this light cannot add up to what top_p leaves out, so they need no sorting.
    const double light = std::min(1.0, (1 - rule_.top_p) * total / static_cast<double>(choices_.size()));
    std::erase_if(choices_, [&](const Choice& choice) { return choice.weight < light; });
    std::ranges::sort(choices_, likelier);
    std::size_t kept = 1;
    for (double sum = choices_[0].weight; kept < choices_.size() && sum < rule_.top_p * total; ++kept) {
      sum += choices_[kept].weight;
    }
    choices_.resize(kept);
  }

  double left = static_cast<double>(random_() >> 11U) * 0x1p-53 * total_weight();
  for (const Choice& choice : choices_) {
    left -= choice.weight;
    if (left < 0) return choice.token;
  }
  return best;
}

}  // namespace heed::detail
