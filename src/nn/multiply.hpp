// This is the one matrix product: out = activation(a·b + bias) + residual, split over rows and columns among the
// executor's threads, which change no bit. Nothing is checked. `out` shares no element with an input, unless it is the
// residual.
#pragma once

#include "base/scratch_memory.hpp"
#include "heed/executor.hpp"
#include "nn/packed_matrix.hpp"

namespace heed::detail {

// The operand b is taken where it lies, or packed. Where it lies, it has the type of `a`, and the epilogue is a bias or
// a residual at most. Packed, it has a depth of at least 1.
struct RightOperand {
  template <class T>
  RightOperand(const MatrixOf<T>& b) : strided(b) {}
  RightOperand(const PackedMatrix& b) : packed(&b) {}

  Matrix strided;
  const PackedMatrix* packed = nullptr;
};

// Any steps will do, and a step of 0 repeats an input. Without `scratch`, it allocates what it needs.
void multiply(const Matrix& out, const Matrix& a, const RightOperand& b, const Epilogue& epilogue = {},
              const Executor& executor = {}, ScratchMemory* scratch = nullptr);

// Returns the epilogue of out += a·b.
inline Epilogue adding_to(const Matrix& out) { return {{}, out}; }

// Sets out = 1ᵀ·rows.
void sum_rows(const Matrix& out, const Matrix& rows);

}  // namespace heed::detail
