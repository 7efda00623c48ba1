// These kernels compute a gated recurrent unit's step and its gradients, and the tanh that gives its first state.
#include "seq2seq/kernels/gru.hpp"

#include "kernels/simd/exponential.hpp"
#include "kernels/simd/for_vectors.hpp"
#include "kernels/simd/load_store.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
void tanh_in_place(const MatrixOf<T>& x) {
  for (Index i = 0; i < x.rows; ++i) {
    for_vectors<T>(x.cols, [&](Index j, Index count) HEED_INLINE_LAMBDA {
      store_first(x.row(i) + j, tanh(load_first<T>(x.row(i) + j, count)), count);
    });
  }
}

// It saturates at exactly 0 and 1.
template <class V>
HEED_INLINE V sigmoid(V x) {
  constexpr ElementOf<V> kHalf = 0.5;
  return kHalf + kHalf * tanh(kHalf * x);
}

template <class T>
void gru(const GruStep<T>& step, const MatrixOf<T>& next) {
  const Index size = next.cols;
  for (Index i = 0; i < next.rows; ++i) {
    T* const x = step.from_input.row(i);
    const T* const h = step.from_state.row(i);
    const T* const previous = step.previous.row(i);
    T* const to = next.row(i);
    // Two loops with short chains of dependent instructions overlap better than one with a long chain.
    for_vectors<T>(2 * size, [&](Index j, Index count) HEED_INLINE_LAMBDA {
      store_first(x + j, sigmoid(load_first<T>(x + j, count) + load_first<T>(h + j, count)), count);
    });
    for_vectors<T>(size, [&](Index j, Index count) HEED_INLINE_LAMBDA {
      const Vector<T> r = load_first<T>(x + j, count);
      const Vector<T> z = load_first<T>(x + size + j, count);
      const Vector<T> n = tanh(load_first<T>(x + 2 * size + j, count) + r * load_first<T>(h + 2 * size + j, count));
      store_first(x + 2 * size + j, n, count);
      store_first(to + j, (T(1) - z) * n + z * load_first<T>(previous + j, count), count);
    });
  }
}

template <class T>
void gru_backward(const GruStep<T>& step, const MatrixOf<T>& carried, const MatrixOf<const T>& added) {
  const Index size = carried.cols;
  for (Index i = 0; i < carried.rows; ++i) {
    T* const x = step.from_input.row(i);
    T* const h = step.from_state.row(i);
    const T* const previous = step.previous.row(i);
    T* const d_carried = carried.row(i);
    const T* const d_added = added.row(i);
    for_vectors<T>(size, [&](Index j, Index count) HEED_INLINE_LAMBDA {
      const Vector<T> r = load_first<T>(x + j, count);
      const Vector<T> z = load_first<T>(x + size + j, count);
      const Vector<T> n = load_first<T>(x + 2 * size + j, count);
      const Vector<T> d_next = load_first<T>(d_carried + j, count) + load_first<T>(d_added + j, count);
      // These are the gradients by the arguments of tanh and of the two σ.
      const Vector<T> d_n = d_next * (T(1) - z) * (T(1) - n * n);
      const Vector<T> d_z = d_next * (load_first<T>(previous + j, count) - n) * z * (T(1) - z);
      const Vector<T> d_r = d_n * load_first<T>(h + 2 * size + j, count) * r * (T(1) - r);
      store_first(x + j, d_r, count);
      store_first(h + j, d_r, count);
      store_first(x + size + j, d_z, count);
      store_first(h + size + j, d_z, count);
      store_first(x + 2 * size + j, d_n, count);
      store_first(h + 2 * size + j, d_n * r, count);
      store_first(d_carried + j, d_next * z, count);
    });
  }
}

}  // namespace

void add_gru(RecurrentKernels& table) {
  table.floats = {tanh_in_place<float>, gru<float>, gru_backward<float>};
  table.doubles = {tanh_in_place<double>, gru<double>, gru_backward<double>};
}

}  // namespace heed::detail::HEED_ISA
