// This is the table of weight formats. panel_formats.hpp gives each row its packing and its strip kernel.
#pragma once

#include "base/index.hpp"

namespace heed::detail {

// Each names how a product's right operand is kept, and what it is multiplied in: double for the first, integers for
// those that are fast, and otherwise float.
enum class Packing { kDouble, kFloat, kHalf, kBfloat16, kInt8, kFastInt16, kFastInt8 };

struct PackedFormat {
  Index bits;         // of each weight
  Index block_depth;  // the most weights of one column that are summed at once, and that share a scale
  bool is_scaled;     // The weights are integers, and each block has a float scale for each column.
};

inline constexpr Index kDeepestBlock = 512;

// Blocks of bytes are short, so that an outlier coarsens few of its neighbours.
inline constexpr PackedFormat kPackedFormats[] = {
    {64, kDeepestBlock, false},  // kDouble
    {32, kDeepestBlock, false},  // kFloat
    {16, kDeepestBlock, false},  // kHalf
    {16, kDeepestBlock, false},  // kBfloat16
    {8, 64, true},               // kInt8
    {16, kDeepestBlock, true},   // kFastInt16
    {8, 64, true},               // kFastInt8
};
inline constexpr int kPackingCount = sizeof kPackedFormats / sizeof kPackedFormats[0];

HEED_INLINE constexpr PackedFormat format_of(Packing packing) { return kPackedFormats[static_cast<int>(packing)]; }

}  // namespace heed::detail
