#include "kernels/product/packed_product.hpp"

namespace heed::detail::HEED_ISA {

const PackedKernel& float_kernel_for(Packing packing) {
  static constexpr PackedKernel kKernels[] = {
      kPackedKernel<FloatPanels<double>>, kPackedKernel<FloatPanels<float>>, kPackedKernel<FloatPanels<float, Half>>,
      kPackedKernel<FloatPanels<float, Bfloat16>>, kPackedKernel<FloatPanels<float, std::int8_t>>};
  return kKernels[static_cast<int>(packing)];
}

}  // namespace heed::detail::HEED_ISA
