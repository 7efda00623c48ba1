/// @file
/// Activations and their gated forms on Eigen objects of float, double, Eigen::half or Eigen::bfloat16.
/// An output has its input's size, and may be the input itself. Bad input throws std::invalid_argument.
#pragma once

#include "heed/activation.hpp"
#include "heed/detail/export.hpp"
#include "heed/detail/part_operands.hpp"
#include "heed/executor.hpp"

namespace heed {

/// gated_backward() returns this. Each gradient has the shape of its input.
template <class Gate, class Up = Gate>
struct GatedGradients {
  Gate gate;
  Up up;
};

namespace detail {

// `up` and `d_up` may be absent.
HEED_API void activate(const Tensor& y, const Tensor& x, const Tensor& up, Activation f, const Executor& executor);
HEED_API void activate_backward(const Tensor& d_x, const Tensor& d_up, const Tensor& d_y, const Tensor& x,
                                const Tensor& up, Activation f, const Executor& executor);

}  // namespace detail

/// Writes f(X) into a matrix, block or map of the same size.
template <class Output, class Input>
void activate_into(Output&& output, const Eigen::DenseBase<Input>& X, Activation f, const Executor& executor = {}) {
  detail::check_part_scalars<Input, Output>();
  detail::activate(detail::writable(output), detail::tensor_of(detail::stored(X)), {}, f, executor);
}

/// Returns f(X), element by element.
template <class Input>
detail::ResultFor<Input> activate(const Eigen::DenseBase<Input>& X, Activation f, const Executor& executor = {}) {
  detail::ResultFor<Input> output(X.rows(), X.cols());
  activate_into(output, X, f, executor);
  return output;
}

/// Returns the gradient of X, given the gradient of f(X).
template <class DOut, class Input>
detail::ResultFor<Input> activate_backward(const Eigen::DenseBase<DOut>& dOut, const Eigen::DenseBase<Input>& X,
                                           Activation f, const Executor& executor = {}) {
  using detail::stored, detail::tensor_of;
  detail::check_trained_scalars<Input, DOut>();
  detail::ResultFor<Input> d_x(X.rows(), X.cols());
  detail::activate_backward(tensor_of(d_x), {}, tensor_of(stored(dOut)), tensor_of(stored(X)), {}, f, executor);
  return d_x;
}

/// Writes f(gate)·up into a matrix, block or map of the same size.
template <class Output, class Gate, class Up>
void gated_into(Output&& output, const Eigen::DenseBase<Gate>& gate, const Eigen::DenseBase<Up>& up, Activation f,
                const Executor& executor = {}) {
  using detail::stored, detail::tensor_of;
  detail::check_part_scalars<Gate, Up, Output>();
  detail::activate(detail::writable(output), tensor_of(stored(gate)), tensor_of(stored(up)), f, executor);
}

/// Returns f(gate)·up, element by element. That is SwiGLU with kSilu, GEGLU with a GELU, and ReGLU with kRelu.
template <class Gate, class Up>
detail::ResultFor<Gate> gated(const Eigen::DenseBase<Gate>& gate, const Eigen::DenseBase<Up>& up, Activation f,
                              const Executor& executor = {}) {
  detail::ResultFor<Gate> output(gate.rows(), gate.cols());
  gated_into(output, gate, up, f, executor);
  return output;
}

/// Returns the gradients of `gate` and `up`, given the gradient of gated().
template <class DOut, class Gate, class Up>
GatedGradients<detail::ResultFor<Gate>, detail::ResultFor<Up>> gated_backward(const Eigen::DenseBase<DOut>& dOut,
                                                                              const Eigen::DenseBase<Gate>& gate,
                                                                              const Eigen::DenseBase<Up>& up,
                                                                              Activation f,
                                                                              const Executor& executor = {}) {
  using detail::stored, detail::tensor_of;
  detail::check_trained_scalars<Gate, Up, DOut>();
  GatedGradients<detail::ResultFor<Gate>, detail::ResultFor<Up>> result;
  result.gate.resize(gate.rows(), gate.cols());
  result.up.resize(gate.rows(), gate.cols());
  detail::activate_backward(tensor_of(result.gate), tensor_of(result.up), tensor_of(stored(dOut)),
                            tensor_of(stored(gate)), tensor_of(stored(up)), f, executor);
  return result;
}

}  // namespace heed
