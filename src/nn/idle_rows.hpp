#pragma once

#include "base/matrix.hpp"
#include "base/scratch_memory.hpp"

namespace heed::detail {

// A token with no gradient (padding, a hidden key) must add nothing to the gradients of parameters, but it may hold
// NaN, and 0·NaN is NaN. Returns x or, if it has such rows, a copy in which they are zero. In float or double.
Matrix without_idle_nan(const Matrix& x, const Matrix& d_y, ScratchMemory& copy);

}  // namespace heed::detail
