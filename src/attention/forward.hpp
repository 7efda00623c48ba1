#pragma once

#include "attention/dense/plan.hpp"
#include "attention/problem.hpp"

namespace heed::detail {

// Checks the outputs, and makes them the problem's.
void set_outputs(Problem& problem, const Outputs& outputs);

// Before the kernels run, this zeroes the weights, and fills the rows of padded queries, which no kernel writes.
void clear_the_rest(const Problem& problem);

// This needs the default floating-point modes.
void run_forward(const Problem& problem, const Request& request = {});

// This is attend(), on a path of the caller's choice.
void attend(const Inputs& inputs, const Options& options, const Outputs& outputs, const Request& request);

}  // namespace heed::detail
