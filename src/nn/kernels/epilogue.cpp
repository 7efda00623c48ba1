#include "nn/kernels/epilogue.hpp"

#include "kernels/simd/for_vectors.hpp"
#include "kernels/simd/load_store.hpp"
#include "nn/kernels/activation.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <Activation Kind, class T>
void finish_rows(MatrixOf<T> out, const T* tile, const T* up, Index step, const T* bias, MatrixOf<const T> residual) {
  for (Index i = 0; i < out.rows; ++i) {
    for_vectors<T>(out.cols, [&](Index j, Index count) HEED_INLINE_LAMBDA {
      const auto with_bias = [&](const T* sums, Index place) {
        return bias != nullptr ? load(sums + i * step + j) + load_first<T>(bias + place, count)
                               : load(sums + i * step + j);
      };
      Vector<T> y = activate<Kind>(with_bias(tile, j));
      if (up != nullptr) y *= with_bias(up, step + j);
      if (residual.given()) y += load_first<T>(residual.row(i) + j, count);
      store_first(out.row(i) + j, y, count);
    });
  }
}

}  // namespace

template <class T>
void finish_tile(const MatrixOf<T>& out, const T* tile, const T* up, Index step, const Epilogue& epilogue) {
  with_activation(epilogue.activation, [&](auto kind) {
    finish_rows<decltype(kind)::value, T>(out, tile, epilogue.gated ? up : nullptr, step,
                                          static_cast<const T*>(epilogue.bias.data), epilogue.residual.as<const T>());
  });
}

template void finish_tile(const MatrixOf<float>&, const float*, const float*, Index, const Epilogue&);
template void finish_tile(const MatrixOf<double>&, const double*, const double*, Index, const Epilogue&);

}  // namespace heed::detail::HEED_ISA
