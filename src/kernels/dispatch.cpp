#include "kernels/table.hpp"

namespace heed::detail {

const Kernels& kernels_for(Type type) { return HEED_CALL_BY_WIDTH(kernel_table(type)); }

}  // namespace heed::detail
