#include "nn/kernels/packed_product.hpp"

namespace heed::detail::HEED_ISA {

void add_float_panels(LayerKernels& table) {
  add_format<FloatPanels<Packing::kDouble, double>>(table);
  add_format<FloatPanels<Packing::kFloat, float>>(table);
  add_format<FloatPanels<Packing::kHalf, float, Half>>(table);
  add_format<FloatPanels<Packing::kBfloat16, float, Bfloat16>>(table);
  add_format<FloatPanels<Packing::kInt8, float, std::int8_t>>(table);
}

}  // namespace heed::detail::HEED_ISA
