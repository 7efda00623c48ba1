#pragma once

#include "attention/problem.hpp"
#include "kernels/table.hpp"

namespace heed::detail {

void run_decode(const Problem& problem, const Kernels& kernels);

}  // namespace heed::detail
