#pragma once

#include "heed/precision.hpp"
#include "nn/multiply.hpp"

namespace heed::detail {

// This layer computes y = x·Wᵀ + b and its gradients, in float or double, over parameters that lie elsewhere and may
// change.
// Rows are tokens, and d_x is the gradient of the loss by x. Nothing is checked.
class TrainableLinear {
 public:
  TrainableLinear() = default;
  // The weight is outputs × inputs. The bias is a contiguous row, or is not given.
  TrainableLinear(const Matrix& weight, const Matrix& bias) : weight_(weight), bias_(bias) {}

  // Takes these parameters, and keeps a packed copy of the weights for the many products until they next change.
  // A row's bits then do not depend on the other rows. A layer keeps to one precision.
  void pack(const Matrix& weight, const Matrix& bias, bool for_backward, Precision precision = Precision::kFull);

  void forward(const Matrix& y, const Matrix& x, const Executor& executor = {}) const;
  // Sets d_x, or adds to it.
  void backward(const Matrix& d_x, const Matrix& d_y, bool accumulate, const Executor& executor = {}) const;

 private:
  Matrix weight_, bias_;
  PackedMatrix forward_, backward_;
};

// Sets d_weight = d_yᵀ·x and, if it is given, d_bias = 1ᵀ·d_y. A token with no gradient (padding, a hidden key) adds
// nothing, though it may hold NaN.
void linear_parameter_gradients(const Matrix& d_weight, const Matrix& d_bias, const Matrix& d_y, const Matrix& x,
                                const Executor& executor, Precision precision = Precision::kFull);

}  // namespace heed::detail
