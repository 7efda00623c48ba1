// This file carries out the plan of a backward pass.
#pragma once

#include "attention/backward/plan.hpp"
#include "attention/schedule.hpp"

namespace heed::detail {

// Adds to the gradients. problem.outputs is the saved state, and `memory` has schedule.bytes().
void run_backward(const Problem& problem, const GradientTensors& gradients, const Schedule<BackwardPlan>& schedule,
                  std::byte* memory);

}  // namespace heed::detail
