#include "kernels/elementwise/parts.hpp"

namespace heed::detail::HEED_ISA {

template <class T>
const PartKernels<T>& part_table() {
  static const PartKernels<T> table = [] {
    PartKernels<T> kernels{};
    add_activations(kernels);
    add_norms(kernels);
    add_rotation(kernels);
    add_softmax(kernels);
    add_additive_scores(kernels);
    add_dropout(kernels);
    add_gru(kernels);
    return kernels;
  }();
  return table;
}

template const PartKernels<float>& part_table();
template const PartKernels<double>& part_table();

}  // namespace heed::detail::HEED_ISA
