#include "kernels/product/packed_product.hpp"

namespace heed::detail::HEED_INTEGER_ISA {

const PackedKernel& integer_kernel_for(Packing packing) {
  return packing == Packing::kFastInt16 ? kPackedKernel<PairPanels<std::int16_t>> : kPackedKernel<BytePanels>;
}

}  // namespace heed::detail::HEED_INTEGER_ISA
