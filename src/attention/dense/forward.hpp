// This file carries out the plan of a dense forward pass. Both functions need the default floating-point modes.
#pragma once

#include "attention/dense/plan.hpp"
#include "attention/schedule.hpp"

namespace heed::detail {

void run_dense_forward(const Problem& problem, const Request& request);

// This one takes schedule.bytes() of memory from its caller.
void run_forward(const Plan& plan, const Schedule<Plan>& schedule, std::byte* memory);

}  // namespace heed::detail
