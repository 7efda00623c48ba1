// Luong's local attention with a predicted position. For a source of m tokens, the window's centre is
//   p = (m - 1) · σ(centre(tanh(hidden(sₜ₋₁))))
// TokenTexts further than D from it are hidden, and the others' weights are multiplied by a Gaussian of deviation D
// / 2. The Gaussian is added to the scores, so the weights still sum to 1.
#pragma once

#include <cmath>

#include "seq2seq/networks/recurrent_layers.hpp"
#include "seq2seq/networks/steps.hpp"

namespace heed::seq2seq::detail {

template <class T>
class Window {
 public:
  // The softmax multiplies the scores by `scale`.
  Window(const WindowLayers<T>& layers, Index radius, T scale)
      : layers_(layers), radius_(static_cast<T>(radius)), sharpness_(2 / (radius_ * radius_ * scale)) {}

  void start(Index rows) {
    for (Buffer<T>* buffer : {&hidden_, &d_hidden_}) buffer->resize(rows, layers_.hidden.outputs());
    for (Buffer<T>* buffer : {&logit_, &d_logit_}) buffer->resize(rows, 1);
  }

  void predict(const Step& step, const MatrixOf<T>& previous) const {
    layers_.hidden.forward(step.rows(hidden_), step.rows(previous));
    gru_kernels<T>().tanh(step.rows(hidden_));
    layers_.centre.forward(step.rows(logit_), step.rows(hidden_));
  }

  // To one source's scores, which begin in `first_row`.
  void apply(const MatrixOf<T>& scores, Index first_row) const {
    for (Index i = 0; i < scores.rows; ++i) {
      const T centre = static_cast<T>(scores.cols - 1) * share(first_row + i);
      for (Index j = 0; j < scores.cols; ++j) {
        const T distance = static_cast<T>(j) - centre;
        scores.row(i)[j] -= std::abs(distance) > radius_ ? kHidden : sharpness_ * distance * distance;
      }
    }
  }

  void apply_backward(const MatrixOf<T>& d_scores, Index row) const {
    const T last = static_cast<T>(d_scores.cols - 1), part = share(row);
    T d_centre = 0;
    for (Index j = 0; j < d_scores.cols; ++j) {
      d_centre += d_scores.data[j] * 2 * sharpness_ * (static_cast<T>(j) - last * part);
    }
    *d_logit_.row(row) = d_centre * last * part * (1 - part);
  }

  // Adds to d_previous, which has the step's rows alone.
  void predict_backward(const Step& step, const MatrixOf<T>& d_previous) const {
    layers_.centre.backward(step.rows(d_hidden_), step.rows(d_logit_), false);
    tanh_backward(step.rows(d_hidden_), step.rows(hidden_));
    layers_.hidden.backward(d_previous, step.rows(d_hidden_), true);
  }

  void set_gradients(const MatrixOf<T>& previous, Executor executor) const {
    layers_.centre.set_gradients(d_logit_, hidden_, executor);
    layers_.hidden.set_gradients(d_hidden_, previous, executor);
  }

 private:
  static constexpr T kHidden = T(1e30);  // the softmax takes finite scores

  T share(Index row) const { return 1 / (1 + std::exp(-*logit_.row(row))); }

  const WindowLayers<T>& layers_;
  T radius_, sharpness_;
  Buffer<T> hidden_, logit_, d_hidden_, d_logit_;
};

}  // namespace heed::seq2seq::detail
