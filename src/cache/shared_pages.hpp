#pragma once

#include "attention/problem.hpp"

namespace heed::detail {

// The forward pass over a list of caches, which reads each page once for all that hold it.
// Needs the default floating-point modes.
void run_forward_sharing(const Problem& problem);

}  // namespace heed::detail
