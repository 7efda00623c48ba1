// This file makes copies of tensors in which each token's features lie side by side. A list picks single tokens, and in
// any other layout each of their features would be a cache line of its own.
#pragma once

#include "attention/sparse/plan.hpp"

namespace heed::detail {

enum class Side { queries, keys };

// Returns the tensor itself if it has plain rows of the kernels' type, and otherwise one in `scratch` that has.
Tensor with_plain_rows(const Tensor& tensor, const Problem& problem, Scratch& scratch);

// Copies the valid tokens, unless both are the same.
void copy_tokens(const Tensor& from, const Tensor& to, Side side, const EdgePlan& plan);

// Every pass prepares the copies of keys and values that its plan wants, and counts the edges before each row.
class EdgeInputs {
 public:
  void take_memory(const EdgePlan& plan, Scratch& scratch);
  void prepare(const EdgePlan& plan, Problem& problem) const;  // the plan's own problem, which then refers to them

 private:
  Tensor keys_, values_;
  Index* starts_ = nullptr;
};

}  // namespace heed::detail
