// The fused element-wise operations, each forward beside its backward.
#include "kernels/elementwise/dropout.hpp"
#include "kernels/entry_points.hpp"
#include "kernels/formats/load_store.hpp"
#include "kernels/operations_table.hpp"
#include "kernels/simd/exponential.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
HEED_INLINE void add_first(T* to, Vector<T> x, Index count) {
  store_first(to, load_first<T>(to, count) + x, count);
}

// Weights below the root of the smallest normal number become 0: they add nothing, and
// their products with gradients would be slow subnormal numbers.
template <class T>
HEED_INLINE void softmax_row(T* out, const T* in, Index length, T scale, T* log_sum) {
  const auto scores = [&](Index j, Index count) __attribute__((always_inline)) {
    return lane_numbers<T>() < static_cast<T>(count) ? load_first<T>(in + j, count) : splat(-kInfinity<T>);
  };
  Vector<T> tops = splat(-kInfinity<T>);
  for_vectors<T>(
      length, [&](Index j, Index count) __attribute__((always_inline)) { tops = max(tops, scores(j, count)); });
  const T top = max_of_lanes(tops);

  Vector<T> sums{};
  for_vectors<T>(
      length, [&](Index j, Index count) __attribute__((always_inline)) {
        const Vector<T> x = (scores(j, count) - top) * scale;
        const Vector<T> weights = x < kSmallestExponent<T> / 2 ? Vector<T>{} : exp(x);
        sums += weights;
        store_first(out + j, weights, count);
      });
  const T sum = sum_of_lanes(sums);
  const T inverse = 1 / sum;
  for_vectors<T>(
      length, [&](Index j, Index count) __attribute__((always_inline)) {
        store_first(out + j, load_first<T>(out + j, count) * inverse, count);
      });
  if (log_sum != nullptr) *log_sum = top * scale + static_cast<T>(__builtin_log(sum));
}

template <class T>
void softmax(const Matrices<T>& out, const Matrices<const T>& in, T scale, const Index* lengths, T* log_sums) {
  for (Index e = 0; e < out.count; ++e) {
    const Index length = lengths != nullptr ? lengths[e] : out.columns;
    for (Index i = 0; i < out.rows; ++i) {
      softmax_row(out[e].row(i), in[e].row(i), length, scale, log_sums != nullptr ? log_sums++ : nullptr);
      for (Index j = length; j < out.columns; ++j) out[e].row(i)[j] = 0;
    }
  }
}

template <class T>
void additive_scores(const Matrices<T>& scores, const Matrices<const T>& queries, const Matrices<const T>& keys,
                     const T* v) {
  for (Index e = 0; e < scores.count; ++e) {
    for (Index i = 0; i < scores.rows; ++i) {
      for (Index j = 0; j < scores.columns; ++j) {
        const T* const query = queries[e].row(i);
        const T* const key = keys[e].row(j);
        Vector<T> sum{};
        for_vectors<T>(
            keys.columns, [&](Index h, Index count) __attribute__((always_inline)) {
              sum +=
                  load_first<T>(v + h, count) * tanh(load_first<T>(query + h, count) + load_first<T>(key + h, count));
            });
        scores[e].row(i)[j] = sum_of_lanes(sum);
      }
    }
  }
}

// The hidden layer is computed again, so that nothing of size queries × keys × hidden is kept.
template <class T>
void additive_scores_backward(const Matrices<T>& d_queries, const Matrices<T>& d_keys, const Matrices<T>& d_v,
                              const Matrices<const T>& d_scores, const Matrices<const T>& queries,
                              const Matrices<const T>& keys, const T* v) {
  for (Index e = 0; e < d_scores.count; ++e) {
    for (Index i = 0; i < d_scores.rows; ++i) {
      for (Index j = 0; j < d_scores.columns; ++j) {
        const T d_score = d_scores[e].row(i)[j];
        if (d_score == 0) continue;
        const T* const query = queries[e].row(i);
        const T* const key = keys[e].row(j);
        T* const d_query = d_queries[e].row(i);
        T* const d_key = d_keys[e].row(j);
        T* const d_v_row = d_v[e].data;
        for_vectors<T>(
            keys.columns, [&](Index h, Index count) __attribute__((always_inline)) {
              const Vector<T> hidden = tanh(load_first<T>(query + h, count) + load_first<T>(key + h, count));
              const Vector<T> d_sum = d_score * load_first<T>(v + h, count) * (T(1) - hidden * hidden);
              add_first(d_v_row + h, d_score * hidden, count);
              add_first(d_query + h, d_sum, count);
              add_first(d_key + h, d_sum, count);
            });
      }
    }
  }
}

template <class T>
void tanh_in_place(const Matrices<T>& x) {
  for (Index i = 0; i < x.rows; ++i) {
    for_vectors<T>(
        x.columns, [&](Index j, Index count) __attribute__((always_inline)) {
          store_first(x.row(i) + j, tanh(load_first<T>(x.row(i) + j, count)), count);
        });
  }
}

template <class T>
void dropout(const Matrices<T>& x, double rate, std::uint64_t seed) {
  using Bits = LanesOf<std::uint32_t, T>;
  const auto dropped_below = static_cast<std::uint32_t>(rate * 0x1p32);
  const auto gain = static_cast<T>(1 / (1 - rate));
  const Bits columns = __builtin_convertvector(lane_numbers<Word<T>>(), Bits) + static_cast<std::uint32_t>(seed >> 32);
  for (Index i = 0; i < x.rows; ++i) {
    T* const row = x.row(i);
    const std::uint32_t row_hash = scramble(static_cast<std::uint32_t>(i) + static_cast<std::uint32_t>(seed));
    for_vectors<T>(
        x.columns, [&](Index j, Index count) __attribute__((always_inline)) {
          const Bits draws = dropout_draw(scramble(columns + static_cast<std::uint32_t>(j)) ^ row_hash);
          const auto kept = __builtin_convertvector(draws, Words<T>) >= dropped_below;
          store_first(row + j, kept ? load_first<T>(row + j, count) * gain : Vector<T>{}, count);
        });
  }
}

// Saturates at exactly 0 and 1.
template <class V>
HEED_INLINE V sigmoid(V x) {
  constexpr ElementOf<V> kHalf = 0.5;
  return kHalf + kHalf * tanh(kHalf * x);
}

template <class T>
void gru(const GruStep<T>& step, const Matrices<T>& next) {
  const Index size = next.columns;
  for (Index i = 0; i < next.rows; ++i) {
    T* const x = step.from_input.row(i);
    const T* const h = step.from_state.row(i);
    const T* const previous = step.previous.row(i);
    T* const to = next.row(i);
    // Two loops with short chains of dependent instructions overlap better than one with a long chain.
    for_vectors<T>(
        2 * size, [&](Index j, Index count) __attribute__((always_inline)) {
          store_first(x + j, sigmoid(load_first<T>(x + j, count) + load_first<T>(h + j, count)), count);
        });
    for_vectors<T>(
        size, [&](Index j, Index count) __attribute__((always_inline)) {
          const Vector<T> r = load_first<T>(x + j, count);
          const Vector<T> z = load_first<T>(x + size + j, count);
          const Vector<T> n = tanh(load_first<T>(x + 2 * size + j, count) + r * load_first<T>(h + 2 * size + j, count));
          store_first(x + 2 * size + j, n, count);
          store_first(to + j, (T(1) - z) * n + z * load_first<T>(previous + j, count), count);
        });
  }
}

template <class T>
void gru_backward(const GruStep<T>& step, const Matrices<T>& carried, const Matrices<const T>& added) {
  const Index size = carried.columns;
  for (Index i = 0; i < carried.rows; ++i) {
    T* const x = step.from_input.row(i);
    T* const h = step.from_state.row(i);
    const T* const previous = step.previous.row(i);
    T* const d_carried = carried.row(i);
    const T* const d_added = added.row(i);
    for_vectors<T>(
        size, [&](Index j, Index count) __attribute__((always_inline)) {
          const Vector<T> r = load_first<T>(x + j, count);
          const Vector<T> z = load_first<T>(x + size + j, count);
          const Vector<T> n = load_first<T>(x + 2 * size + j, count);
          const Vector<T> d_next = load_first<T>(d_carried + j, count) + load_first<T>(d_added + j, count);
          // By the arguments of tanh and of the two σ.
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

template <class T>
Operations<T> make_table() {
  Operations<T> table{};
  add_products(table);
  table.softmax = softmax<T>;
  table.additive_scores = additive_scores<T>;
  table.additive_scores_backward = additive_scores_backward<T>;
  table.tanh = tanh_in_place<T>;
  table.dropout = dropout<T>;
  table.gru = gru<T>;
  table.gru_backward = gru_backward<T>;
  return table;
}

}  // namespace

template <class T>
const void* operations_table() {
  static const Operations<T> table = make_table<T>();
  return &table;
}

template const void* operations_table<float>();
template const void* operations_table<double>();

}  // namespace heed::detail::HEED_ISA
