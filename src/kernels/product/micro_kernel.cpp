#include "kernels/product/micro_kernel.hpp"

namespace heed::detail::HEED_ISA {

template void multiply(const Product<float>&);
template void multiply(const Product<double>&);

}  // namespace heed::detail::HEED_ISA
