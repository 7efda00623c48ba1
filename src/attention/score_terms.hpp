// What position, mask and bias do to one score, for the code that works a number at a time: the exact fallback, and
// the formula on scalars that have no kernels.
#pragma once

#include <limits>

#include "attention/head.hpp"

namespace heed::detail {

using Wide = long double;  // its range holds any product of three doubles
inline constexpr Wide kHidden = -std::numeric_limits<Wide>::infinity();

// What ALiBi and the bias add to the score of query i and key j, or kHidden.
Wide added_term(const Head& head, Index i, Index j);

}  // namespace heed::detail
