/// @file
/// Layer norm and RMS norm of each row, on Eigen objects of float, double, Eigen::half or Eigen::bfloat16.
/// `weight` and `bias` are row or column vectors with one number for each feature of a head. An empty one is left out.
/// An output has its input's size, and may be the input itself. Bad input throws std::invalid_argument.
#pragma once

#include "heed/detail/export.hpp"
#include "heed/detail/part_operands.hpp"
#include "heed/executor.hpp"
#include "heed/options.hpp"

namespace heed {

/// This chooses between layer norm and RMS norm.
enum class NormKind { kLayer, kRms };

/// The norms and their gradients take these options.
struct NormOptions {
  detail::NameTheFields name_the_fields = {};

  double epsilon = 1e-5;  ///< added to the variance, or to the mean square
  /// The columns hold this many heads. Each is normalised by itself, with the same weights.
  Index heads = 1;
  Executor executor = {};
};

/// The backward functions of the norms return this. RMS norm leaves `bias` empty.
template <class Input>
struct NormGradients {
  Input input;
  Eigen::Matrix<typename Input::Scalar, 1, Eigen::Dynamic> weight, bias;
};

namespace detail {

// Weights, biases and their gradients may be absent or empty. Gradients are overwritten.
HEED_API void normalise(NormKind kind, const Tensor& y, const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const NormOptions& options);
HEED_API void normalise_backward(NormKind kind, const Tensor& d_x, const Tensor& d_weight, const Tensor& d_bias,
                                 const Tensor& d_y, const Tensor& x, const Tensor& weight, const NormOptions& options);

template <class DOut, class Input, class Weight>
NormGradients<ResultFor<Input>> norm_gradients(NormKind kind, const Eigen::DenseBase<DOut>& dOut,
                                               const Eigen::DenseBase<Input>& X, const Eigen::DenseBase<Weight>& weight,
                                               const NormOptions& options) {
  check_trained_scalars<Input, DOut, Weight>();
  const Index width = options.heads > 0 ? X.cols() / options.heads : 0;
  NormGradients<ResultFor<Input>> result;
  result.input.resize(X.rows(), X.cols());
  result.weight.resize(width);
  result.bias.resize(kind == NormKind::kLayer ? width : 0);
  normalise_backward(kind, tensor_of(result.input), tensor_of(result.weight), tensor_of(result.bias),
                     tensor_of(stored(dOut)), tensor_of(stored(X)), tensor_of(stored(weight)), options);
  return result;
}

}  // namespace detail

/// Writes the result of layer_norm() into a matrix, block or map.
template <class Output, class Input, class Weight, class Bias>
void layer_norm_into(Output&& output, const Eigen::DenseBase<Input>& X, const Eigen::DenseBase<Weight>& weight,
                     const Eigen::DenseBase<Bias>& bias, const NormOptions& options = {}) {
  using detail::stored, detail::tensor_of;
  detail::check_part_scalars<Input, Weight, Bias, Output>();
  detail::normalise(NormKind::kLayer, detail::writable(output), tensor_of(stored(X)), tensor_of(stored(weight)),
                    tensor_of(stored(bias)), options);
}

/// Returns (x - mean) / sqrt(variance + epsilon) · weight + bias for each row x.
template <class Input, class Weight, class Bias>
detail::ResultFor<Input> layer_norm(const Eigen::DenseBase<Input>& X, const Eigen::DenseBase<Weight>& weight,
                                    const Eigen::DenseBase<Bias>& bias, const NormOptions& options = {}) {
  detail::ResultFor<Input> output(X.rows(), X.cols());
  layer_norm_into(output, X, weight, bias, options);
  return output;
}

/// Returns the gradients of layer_norm(). dOut has the shape of X.
template <class DOut, class Input, class Weight>
NormGradients<detail::ResultFor<Input>> layer_norm_backward(const Eigen::DenseBase<DOut>& dOut,
                                                            const Eigen::DenseBase<Input>& X,
                                                            const Eigen::DenseBase<Weight>& weight,
                                                            const NormOptions& options = {}) {
  return detail::norm_gradients(NormKind::kLayer, dOut, X, weight, options);
}

/// Writes the result of rms_norm() into a matrix, block or map.
template <class Output, class Input, class Weight>
void rms_norm_into(Output&& output, const Eigen::DenseBase<Input>& X, const Eigen::DenseBase<Weight>& weight,
                   const NormOptions& options = {}) {
  using detail::stored, detail::tensor_of;
  detail::check_part_scalars<Input, Weight, Output>();
  detail::normalise(NormKind::kRms, detail::writable(output), tensor_of(stored(X)), tensor_of(stored(weight)), {},
                    options);
}

/// Returns x / sqrt(mean(x²) + epsilon) · weight for each row x.
template <class Input, class Weight>
detail::ResultFor<Input> rms_norm(const Eigen::DenseBase<Input>& X, const Eigen::DenseBase<Weight>& weight,
                                  const NormOptions& options = {}) {
  detail::ResultFor<Input> output(X.rows(), X.cols());
  rms_norm_into(output, X, weight, options);
  return output;
}

/// Returns the gradients of rms_norm(). dOut has the shape of X.
template <class DOut, class Input, class Weight>
NormGradients<detail::ResultFor<Input>> rms_norm_backward(const Eigen::DenseBase<DOut>& dOut,
                                                          const Eigen::DenseBase<Input>& X,
                                                          const Eigen::DenseBase<Weight>& weight,
                                                          const NormOptions& options = {}) {
  return detail::norm_gradients(NormKind::kRms, dOut, X, weight, options);
}

}  // namespace heed
