// This is a short cut for the calls in which checking and planning would take longer than the arithmetic.
#pragma once

#include "heed/detail/library.hpp"

namespace heed::detail {

// Runs one small head with no option but a scale on the kernel that its plan would choose. Returns false for any other
// call, and so for every one that must be refused, or if the kernel doubts a row. Needs the default floating-point
// modes.
bool try_tiny_call(const Inputs& inputs, const Options& options, const Outputs& outputs);

}  // namespace heed::detail
