// This file serves gradients from a state that was merged over more keys than the call has.
//
// The backward tiles use such a state as it is, if they round the scores as the forward pass did. Everything else
// computes the softmax over the call's own keys anew, and needs two numbers for each query to turn that into its part
// of the merged one:
//   fraction: the part of the merged weights that falls to these keys
//   surplus:  dOut · (the output over these keys - the merged output)
// Both come from repeating the forward pass on the kernels that the caller's own call took. Its state then has the bits
// that went into the merge, so the fractions add up to 1 however large the scores are, and a state that was never
// merged gives exactly 1 and 0.
#pragma once

#include "attention/call_memory.hpp"
#include "attention/problem.hpp"
#include "base/scratch.hpp"

namespace heed::detail {

class Shares {
 public:
  // The problem's outputs are the saved state.
  Shares(const Problem& problem, const Tensor& d_output, Index workers);

  const Tensor& tensor() const { return shares_; }  // float64 [batch, heads, n, 2]: each Share

 private:
  Index lay_out(Scratch&& scratch, const Tensor& d_output);

  Outputs own_;
  Tensor shares_;
  CallMemory memory_;
};

}  // namespace heed::detail
