// This is the table of the recurrent networks' kernels, which each target fills. Nothing is checked, and every col_step
// is 1.
#pragma once

#include "base/matrix.hpp"
#include "kernels/targets.hpp"

namespace heed::detail {

// This is one step of a gated recurrent unit, for some rows. With x = from_input and h = from_state, each in three
// blocks:
//   r = σ(x₀ + h₀),  z = σ(x₁ + h₁),  n = tanh(x₂ + r·h₂),  next = (1 - z)·n + z·previous
template <class T>
struct GruStep {
  MatrixOf<T> from_input;  // rows × 3·size. Forward leaves r, z and n here, and backward the gradient of x
  MatrixOf<T> from_state;  // rows × 3·size. Backward leaves the gradient of h here
  MatrixOf<T> previous;    // rows × size
};

template <class T>
struct GruKernels {
  void (*tanh)(const MatrixOf<T>& x);
  void (*gru)(const GruStep<T>& step, const MatrixOf<T>& next);
  // The gradient of `next` is carried + added. `carried` becomes that of `previous`, but for its part through h.
  void (*gru_backward)(const GruStep<T>& step, const MatrixOf<T>& carried, const MatrixOf<const T>& added);
};

struct RecurrentKernels {
  GruKernels<float> floats;
  GruKernels<double> doubles;
};
void add_kernels_of(std::string_view target, RecurrentKernels& table);

template <class T>
const GruKernels<T>& gru_kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return table_in_use<RecurrentKernels>().floats;
  } else {
    return table_in_use<RecurrentKernels>().doubles;
  }
}

}  // namespace heed::detail
