#pragma once

namespace heed {

// kFast is a permission: heed may round the operands of its products to 16 bits, where that is faster and accurate
// enough.
enum class Precision { kFull, kFast };

}  // namespace heed
