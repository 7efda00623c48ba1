// The table of what src/kernels/ compiles for each instruction set.
#pragma once

#include "base/matrix.hpp"
#include "kernels/targets.hpp"

namespace heed::detail {

struct Problem;

// Keys are taken this many at a time: one bit for each in a 64-bit word.
inline constexpr Index kTileKeys = 64;

// A share of a problem. Ranges count within the sequence, and may reach past its end.
struct Task {
  Index sequence;
  Range heads, queries, keys;
};

struct Kernel {
  // For tasks with no more heads, queries and keys than `largest`.
  Index (*scratch_bytes)(const Problem& problem, const Task& largest);
  void (*run)(const Problem& problem, const Task& task, void* scratch);  // scratch is aligned to 64 bytes
};

// For one instruction set, and for arithmetic in float or in double.
struct Kernels {
  Index lanes;          // numbers in a register
  Index block_queries;  // queries in a score tile
  Kernel formula, tiles, decode, backward;
  void (*copy)(const Matrix& from, const Matrix& to);  // converts between the storage types too
};

// Those of the instruction set in use: in double for Type::float64, and otherwise in float.
const Kernels& kernels_for(Type type);

HEED_DECLARE_FOR_TARGETS(const Kernels& kernel_table(Type type))

}  // namespace heed::detail
