// The backward passes on tiles and on listed keys share these buffers.
#pragma once

#include "attention/heads.hpp"
#include "base/scratch.hpp"
#include "heed/executor.hpp"

namespace heed::detail {

// Returns a dense tensor with a row of `width` for each token of `like`.
Tensor take_rows(Scratch& scratch, const Tensor& like, Type type, Index width);
Outputs take_state(Scratch& scratch, const Tensor& d_output);

void fill_zero_in_parallel(const Tensor& tensor, const Executor& executor, Index workers);

// Gives each query the sink's term that is right if it sees no key. The kernels write the others.
void start_sink_terms(const GradientTensors& gradients);

// The terms are [batch, heads, n, 1], and the sinks [1, heads, 1, 1]. Both may be absent.
void add_up_sink_terms(const Tensor& terms, const Tensor& sinks);

}  // namespace heed::detail
