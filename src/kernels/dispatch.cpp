#include "kernels/table.hpp"

namespace heed::detail {

const Kernels& kernels_for(Type type) { return HEED_CALL_BY_WIDTH(kernel_table(type)); }

const Kernel& fast_tiles() { return HEED_CALL_BY_INTEGER_FEATURES(fast_tiles_kernel()); }

}  // namespace heed::detail
