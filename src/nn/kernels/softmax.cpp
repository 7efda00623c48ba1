// The softmax of whole rows, and its gradient.
#include "kernels/simd/exponential.hpp"
#include "kernels/simd/for_vectors.hpp"
#include "kernels/simd/load_store.hpp"
#include "nn/kernels/layer_kernels.hpp"

namespace heed::detail::HEED_ISA {
namespace {

// Weights below the root of the smallest normal number become 0: they add nothing, and
// their products with gradients would be slow subnormal numbers.
template <class T>
HEED_INLINE void softmax_row(T* out, const T* in, Index length, T scale, T* log_sum) {
  const auto scores = [&](Index j, Index count) HEED_INLINE_LAMBDA {
    return select(lane_numbers<T>() < static_cast<T>(count), load_first<T>(in + j, count), splat(-kInfinity<T>));
  };
  Vector<T> tops = splat(-kInfinity<T>);
  for_vectors<T>(length, [&](Index j, Index count) HEED_INLINE_LAMBDA { tops = max(tops, scores(j, count)); });
  const T top = max_of_lanes(tops);

  Vector<T> sums{};
  for_vectors<T>(length, [&](Index j, Index count) HEED_INLINE_LAMBDA {
    const Vector<T> x = (scores(j, count) - top) * scale;
    const Vector<T> weights = select(x < kSmallestExponent<T> / 2, Vector<T>{}, exp(x));
    sums += weights;
    store_first(out + j, weights, count);
  });
  const T sum = sum_of_lanes(sums);
  const T inverse = 1 / sum;
  for_vectors<T>(length, [&](Index j, Index count) HEED_INLINE_LAMBDA {
    store_first(out + j, load_first<T>(out + j, count) * inverse, count);
  });
  if (log_sum != nullptr) *log_sum = top * scale + static_cast<T>(::log(sum));
}

template <class T>
void softmax(const MatrixOf<T>& out, const MatrixOf<const T>& in, T scale, T* log_sums) {
  for (Index i = 0; i < out.rows; ++i) {
    softmax_row(out.row(i), in.row(i), out.cols, scale, log_sums != nullptr ? log_sums + i : nullptr);
  }
}

// scale · a ∘ (d - a·d)
template <class T>
void softmax_backward(const MatrixOf<T>& d, const MatrixOf<const T>& weights, T scale) {
  for (Index i = 0; i < d.rows; ++i) {
    T* const row = d.row(i);
    const T* const a = weights.row(i);
    Vector<T> terms{};
    for_vectors<T>(d.cols, [&](Index j, Index count) HEED_INLINE_LAMBDA {
      terms += load_first<T>(a + j, count) * load_first<T>(row + j, count);
    });
    const T mean = sum_of_lanes(terms);
    for_vectors<T>(d.cols, [&](Index j, Index count) HEED_INLINE_LAMBDA {
      store_first(row + j, scale * load_first<T>(a + j, count) * (load_first<T>(row + j, count) - mean), count);
    });
  }
}

}  // namespace

void add_softmax(LayerKernels& table) {
  table.floats.softmax = softmax<float>;
  table.floats.softmax_backward = softmax_backward<float>;
  table.doubles.softmax = softmax<double>;
  table.doubles.softmax_backward = softmax_backward<double>;
}

}  // namespace heed::detail::HEED_ISA
