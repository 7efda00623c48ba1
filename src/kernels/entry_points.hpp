// What each kernel file gives to the table. Each is instantiated for float and double.
#pragma once

#include "kernels/table.hpp"

namespace heed::detail::HEED_ISA {

template <class T>
Kernel formula_kernel();
template <class T>
Kernel tiles_kernel();
template <class T>
Kernel decode_kernel();
template <class T>
Kernel backward_kernel();

}  // namespace heed::detail::HEED_ISA
