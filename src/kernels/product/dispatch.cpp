#include "kernels/product/products.hpp"

namespace heed::detail {

StridedKernel strided_kernel(Type type) { return HEED_CALL_BY_WIDTH(strided_kernel_for(type)); }

const PackedKernel& packed_kernel(Packing packing) {
  if (packing < Packing::kFastInt16) return HEED_CALL_BY_WIDTH(float_kernel_for(packing));
  return HEED_CALL_BY_INTEGER_FEATURES(integer_kernel_for(packing));
}

}  // namespace heed::detail
