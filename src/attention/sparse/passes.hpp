// These are the passes of a problem that has a sparsity and at least one sequence. They need the default floating-point
// modes.
#pragma once

#include "attention/heads.hpp"
#include "attention/problem.hpp"

namespace heed::detail {

// Writes the output and the state, also of padded queries.
void run_edge_forward(Problem problem, bool avoids_stencil);

// Writes problem.outputs.weights.
void run_edge_weights(Problem problem);

// Overwrites the gradients. `gradients` has dOut and the stretched gradient of the bias beside those of `to`.
void run_edge_backward(Problem problem, GradientTensors gradients, const GradientOutputs& to);

}  // namespace heed::detail
