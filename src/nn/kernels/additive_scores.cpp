// Bahdanau's additive score, and its gradients.
#include "kernels/simd/exponential.hpp"
#include "kernels/simd/for_vectors.hpp"
#include "kernels/simd/load_store.hpp"
#include "nn/kernels/layer_kernels.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
HEED_INLINE void add_first(T* to, Vector<T> x, Index count) {
  store_first(to, load_first<T>(to, count) + x, count);
}

template <class T>
void additive_scores(const MatrixOf<T>& scores, const MatrixOf<const T>& queries, const MatrixOf<const T>& keys,
                     const T* v) {
  for (Index i = 0; i < scores.rows; ++i) {
    for (Index j = 0; j < scores.cols; ++j) {
      const T* const query = queries.row(i);
      const T* const key = keys.row(j);
      Vector<T> sum{};
      for_vectors<T>(keys.cols, [&](Index h, Index count) HEED_INLINE_LAMBDA {
        sum += load_first<T>(v + h, count) * tanh(load_first<T>(query + h, count) + load_first<T>(key + h, count));
      });
      scores.row(i)[j] = sum_of_lanes(sum);
    }
  }
}

// The hidden layer is computed again, so that nothing of size queries × keys × hidden is kept.
template <class T>
void additive_scores_backward(const MatrixOf<T>& d_queries, const MatrixOf<T>& d_keys, T* d_v,
                              const MatrixOf<const T>& d_scores, const MatrixOf<const T>& queries,
                              const MatrixOf<const T>& keys, const T* v) {
  for (Index i = 0; i < d_scores.rows; ++i) {
    for (Index j = 0; j < d_scores.cols; ++j) {
      const T d_score = d_scores.row(i)[j];
      if (d_score == 0) continue;
      const T* const query = queries.row(i);
      const T* const key = keys.row(j);
      T* const d_query = d_queries.row(i);
      T* const d_key = d_keys.row(j);
      for_vectors<T>(keys.cols, [&](Index h, Index count) HEED_INLINE_LAMBDA {
        const Vector<T> hidden = tanh(load_first<T>(query + h, count) + load_first<T>(key + h, count));
        const Vector<T> d_sum = d_score * load_first<T>(v + h, count) * (T(1) - hidden * hidden);
        add_first(d_v + h, d_score * hidden, count);
        add_first(d_query + h, d_sum, count);
        add_first(d_key + h, d_sum, count);
      });
    }
  }
}

}  // namespace

void add_additive_scores(LayerKernels& table) {
  table.floats.additive_scores = additive_scores<float>;
  table.floats.additive_scores_backward = additive_scores_backward<float>;
  table.doubles.additive_scores = additive_scores<double>;
  table.doubles.additive_scores_backward = additive_scores_backward<double>;
}

}  // namespace heed::detail::HEED_ISA
