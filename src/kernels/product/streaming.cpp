#include "kernels/product/streaming.hpp"

namespace heed::detail::HEED_ISA {

template void multiply_streaming(PackedRows<float>, const Matrix&, Fetch, PackedRows<float>, bool, Index);
template void multiply_streaming(PackedRows<double>, const Matrix&, Fetch, PackedRows<double>, bool, Index);

}  // namespace heed::detail::HEED_ISA
