// One query at a time, in long double, over its visible keys only. The kernels hand over the rows in which they met
// NaN, infinity or overflow, and so need no guards of their own.
#pragma once

#include "attention/head.hpp"

namespace heed::detail {

// Writes row i of the head's output, maximum, sum and weights, as far as they are given.
void exact_forward(const Head& head, Index i);

// Adds what query i contributes to the gradients through these keys.
void exact_backward(const Head& head, const HeadGradients& gradients, Index i, Range keys);

}  // namespace heed::detail
