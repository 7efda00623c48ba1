#include "kernels/elementwise/parts.hpp"

namespace heed::detail {

// Not in the header: only heed's own sources know which instruction sets were compiled.
template <class T>
const PartKernels<T>& part_kernels() {
  return HEED_CALL_BY_WIDTH(part_table<T>());
}

template const PartKernels<float>& part_kernels();
template const PartKernels<double>& part_kernels();

}  // namespace heed::detail
