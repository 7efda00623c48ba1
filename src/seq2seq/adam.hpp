// Adam with gradient clipping, decoupled weight decay and a one-cycle schedule.
#pragma once

#include <vector>

#include "heed/seq2seq.hpp"
#include "seq2seq/layers.hpp"

namespace heed::seq2seq::detail {

// The share of the peak rate at a step in [0, steps): a straight rise over the first 5%, then half a cosine down to 0.
double one_cycle(Index step, Index steps);

struct Adam {
  // Takes step `step` of `steps`. Throws std::runtime_error, and changes nothing, if the gradient is not finite.
  void update(Parameters<float>& parameters, const TrainingOptions& options, Index step, Index steps);

  std::vector<float> mean;    // running means of each gradient
  std::vector<float> square;  // and of its square
};

}  // namespace heed::seq2seq::detail
