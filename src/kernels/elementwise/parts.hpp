// The row-wise parts of a Transformer block, compiled once per instruction set. Nothing is checked, allocated or
// threaded. Every col_step is 1, and an output may be the very matrix that an input is.
#pragma once

#include "base/matrix.hpp"
#include "heed/activation.hpp"
#include "kernels/targets.hpp"

namespace heed::detail {

// Each run of `width` columns is normalised by itself.
template <class T>
struct NormTerms {
  Index width;
  const T* weight;  // width
  const T* bias;    // width, or null
  double epsilon;
  bool centred;  // layer norm subtracts the mean, and RMS norm does not
};

// The first 2·pairs features of each head are rotated.
struct RotationTerms {
  Index head_width, pairs;
  bool neighbours;      // feature 2i is paired with 2i + 1, and not i with i + pairs
  const double* turns;  // of each pair, from one position to the next
};

template <class T>
struct PartKernels {
  using In = MatrixOf<const T>;
  using Out = MatrixOf<T>;

  // y = f(x), times `up` if that is given.
  void (*activate)(Activation f, const Out& y, const In& x, const In& up);
  void (*activate_backward)(Activation f, const Out& d_x, const Out& d_up, const In& d_y, const In& x, const In& up);

  void (*normalise)(const NormTerms<T>& norm, const Out& y, const In& x);
  // Adds to d_weight and d_bias.
  void (*normalise_backward)(const NormTerms<T>& norm, const Out& d_x, T* d_weight, T* d_bias, const In& d_y,
                             const In& x);

  void (*rotate)(const RotationTerms& rotation, const Out& y, const In& x, const double* positions);
};

HEED_DECLARE_FOR_TARGETS(template <class T> const PartKernels<T>& part_table())

#ifdef HEED_ISA
// What each kernel file gives to the table.
namespace HEED_ISA {
template <class T>
void add_activations(PartKernels<T>& table);
template <class T>
void add_norms(PartKernels<T>& table);
template <class T>
void add_rotation(PartKernels<T>& table);
}  // namespace HEED_ISA
#else
// For float and double, on the instruction set in use.
template <class T>
const PartKernels<T>& part_kernels() {
  return HEED_CALL_BY_WIDTH(part_table<T>());
}
#endif

}  // namespace heed::detail
