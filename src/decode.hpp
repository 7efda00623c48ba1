#pragma once

#include "kernels.hpp"
#include "problem.hpp"

namespace heed::detail {

void run_decode(const Problem& problem, const Kernels& kernels);

}  // namespace heed::detail
