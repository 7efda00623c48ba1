// Layer norm and RMS norm.
#include "kernels/simd/for_vectors.hpp"
#include "kernels/simd/load_store.hpp"
#include "nn/kernels/layer_kernels.hpp"

namespace heed::detail::HEED_ISA {
namespace {

// The mean is kept in two parts, so that a large common offset costs no accuracy.
template <class T>
struct Moments {
  T scale;  // a power of two: 1, unless the squares overflow or vanish
  T mean, mean_rest, variance;

  HEED_INLINE Vector<T> deviations(const T* x, Index count) const {
    const Vector<T> all = (load_first<T>(x, count) * scale - mean) - mean_rest;
    return count == kLanes<T> ? all : select(lane_numbers<T>() < static_cast<T>(count), all, Vector<T>{});
  }
};

template <class T>
Moments<T> moments_of(const NormTerms<T>& norm, const T* x, T scale) {
  const auto width = static_cast<T>(norm.width);
  Moments<T> moments{scale, 0, 0, 0};
  if (norm.centred) {
    Vector<T> sums{};
    for_vectors<T>(norm.width,
                   [&](Index j, Index count) HEED_INLINE_LAMBDA { sums += load_first<T>(x + j, count) * scale; });
    moments.mean = sum_of_lanes(sums) / width;
  }
  Vector<T> sums{}, squares{};
  for_vectors<T>(norm.width, [&](Index j, Index count) HEED_INLINE_LAMBDA {
    const Vector<T> deviations = moments.deviations(x + j, count);
    sums += deviations;
    squares += deviations * deviations;
  });
  if (norm.centred) moments.mean_rest = sum_of_lanes(sums) / width;
  moments.variance = sum_of_lanes(squares) / width - moments.mean_rest * moments.mean_rest;
  return moments;
}

// The normalised row is deviations · gain.
template <class T>
struct Standardised {
  Moments<T> moments;
  T gain;
};

template <class T>
HEED_INLINE Standardised<T> standardise(const NormTerms<T>& norm, const T* x) {
  constexpr auto kShrink = static_cast<T>(sizeof(T) == 4 ? 0x1p-80 : 0x1p-600);
  Moments<T> moments = moments_of(norm, x, T(1));
  if (!(moments.variance < kInfinity<T>) || moments.variance == -kInfinity<T>) {
    moments = moments_of(norm, x, kShrink);
  } else if (moments.variance + norm.epsilon < kShrink && ::fabs(moments.mean) < 1) {
    moments = moments_of(norm, x, 1 / kShrink);
  }
  const double square = (moments.variance < 0 ? 0 : moments.variance) + norm.epsilon * moments.scale * moments.scale;
  return {moments, square == 0 ? 0 : static_cast<T>(1 / ::sqrt(square))};
}

template <class T>
void normalise(const NormTerms<T>& terms, const MatrixOf<T>& y, const MatrixOf<const T>& x) {
  const NormTerms<T> norm = terms;  // a copy, which the stores cannot change
  for (Index i = 0; i < x.rows; ++i) {
    for (Index first = 0; first < x.cols; first += norm.width) {
      const T* const from = x.row(i) + first;
      T* const to = y.row(i) + first;
      const Standardised<T> row = standardise(norm, from);
      for_vectors<T>(norm.width, [&](Index j, Index count) HEED_INLINE_LAMBDA {
        const Vector<T> z = row.moments.deviations(from + j, count) * row.gain * load_first<T>(norm.weight + j, count);
        store_first(to + j, norm.bias != nullptr ? z + load_first<T>(norm.bias + j, count) : z, count);
      });
    }
  }
}

// With z the normalised row and g = d_y·weight:  d_x = (g - mean(g) - z·mean(g·z)) / σ.  RMS norm lacks mean(g).
template <class T>
void normalise_row_backward(const NormTerms<T>& norm, T* d_x, T* d_weight, T* d_bias, const T* d_y, const T* x) {
  Index moved = 0;
  while (moved < norm.width && d_y[moved] == 0) ++moved;
  if (moved == norm.width) {  // it may be padding, and hold NaN
    for (Index j = 0; j < norm.width; ++j) d_x[j] = 0;
    return;
  }
  const Standardised<T> row = standardise(norm, x);
  Vector<T> sums{}, products{};
  for_vectors<T>(norm.width, [&](Index j, Index count) HEED_INLINE_LAMBDA {
    const Vector<T> z = row.moments.deviations(x + j, count) * row.gain;
    const Vector<T> d_output = load_first<T>(d_y + j, count);
    const Vector<T> g = d_output * load_first<T>(norm.weight + j, count);
    sums += g;
    products += g * z;
    store_first(d_weight + j, load_first<T>(d_weight + j, count) + d_output * z, count);
    store_first(d_bias + j, load_first<T>(d_bias + j, count) + d_output, count);
  });
  const T mean = norm.centred ? sum_of_lanes(sums) / static_cast<T>(norm.width) : 0;
  const T mean_product = sum_of_lanes(products) / static_cast<T>(norm.width);
  for_vectors<T>(norm.width, [&](Index j, Index count) HEED_INLINE_LAMBDA {
    const Vector<T> z = row.moments.deviations(x + j, count) * row.gain;
    const Vector<T> g = load_first<T>(d_y + j, count) * load_first<T>(norm.weight + j, count);
    store_first(d_x + j, (g - mean - z * mean_product) * (row.gain * row.moments.scale), count);
  });
}

template <class T>
void normalise_backward(const NormTerms<T>& norm, const MatrixOf<T>& d_x, T* d_weight, T* d_bias,
                        const MatrixOf<const T>& d_y, const MatrixOf<const T>& x) {
  for (Index i = 0; i < x.rows; ++i) {
    for (Index first = 0; first < x.cols; first += norm.width) {
      normalise_row_backward(norm, d_x.row(i) + first, d_weight, d_bias, d_y.row(i) + first, x.row(i) + first);
    }
  }
}

}  // namespace

void add_norms(LayerKernels& table) {
  table.floats.normalise = normalise<float>;
  table.floats.normalise_backward = normalise_backward<float>;
  table.doubles.normalise = normalise<double>;
  table.doubles.normalise_backward = normalise_backward<double>;
}

}  // namespace heed::detail::HEED_ISA
