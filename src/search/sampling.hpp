// Choosing one token from a row of logits.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "heed/view.hpp"

namespace heed::detail {

// Applied in this order.
struct SamplingRule {
  double temperature = 0;  // 0 takes the likeliest token, and the first of equals
  Index top_k = 0;         // keeps so many tokens; 0 keeps all
  double top_p = 1;        // keeps the fewest whose probability reaches this
  std::uint64_t seed = 0;
};

class Sampler {
 public:
  explicit Sampler(const SamplingRule& rule);  // refuses a rule that makes no sense

  Index choose(std::span<const float> logits);

 private:
  struct Choice {
    double weight;
    Index token;
  };

  SamplingRule rule_;
  std::mt19937_64 random_;  // its numbers are the same in every standard library, unlike the distributions'
  std::vector<Choice> choices_;
};

}  // namespace heed::detail
