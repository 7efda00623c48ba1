/// @file
/// Rotary positions on Eigen objects of float, double, Eigen::half or Eigen::bfloat16. X is n × (heads·d).
/// `positions` is the first row's position, or one integer for each row in a std::vector or an Eigen vector.
/// An output has its input's size, and may be the input itself. Bad input throws std::invalid_argument.
#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "heed/detail/export.hpp"
#include "heed/detail/part_operands.hpp"
#include "heed/executor.hpp"
#include "heed/rotary.hpp"

namespace heed {

/// The rotations and their gradients take these options.
struct RotateOptions {
  detail::NameTheFields name_the_fields = {};

  Index heads = 1;
  Rotary rotary = {};
  Executor executor = {};
};

/// rotate_by_backward() returns this.
template <class Input, class Angles>
struct RotationGradients {
  Input input;
  Angles angles;  ///< summed over the heads
};

namespace detail {

struct Positions {
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  Positions(Integer position) : first(static_cast<Index>(position)) {}
  Positions(std::vector<Index> positions) : each(std::move(positions)) {}
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  Positions(const std::vector<Integer>& positions) : each(List<Index>(positions)) {}
  template <class Dense>
  Positions(const Eigen::DenseBase<Dense>& positions) : each(std::in_place) {
    static_assert(std::is_integral_v<typename Dense::Scalar>, "heed: positions are integers");
    const typename Dense::PlainObject plain = positions;
    each->assign(plain.data(), plain.data() + plain.size());
  }

  Index first = 0;
  std::optional<std::vector<Index>> each;
};

// Refuses what rotate() would, for heads of this width.
HEED_API void check_rotary(const Rotary& rotary, Index head_width);

// The inverse rotation is also the gradient.
HEED_API void rotate(const Tensor& y, const Tensor& x, const Positions& positions, const RotateOptions& options,
                     bool inverse);

HEED_API void rotate_by(const Tensor& y, const Tensor& x, const Tensor& angles, const RotateOptions& options);
HEED_API void rotate_by_backward(const Tensor& d_x, const Tensor& d_angles, const Tensor& d_y, const Tensor& x,
                                 const Tensor& angles, const RotateOptions& options);

}  // namespace detail

/// Writes the result of rotate() into a matrix, block or map.
template <class Output, class Input>
void rotate_into(Output&& output, const Eigen::DenseBase<Input>& X, const detail::Positions& positions,
                 const RotateOptions& options = {}) {
  detail::check_part_scalars<Input, Output>();
  detail::rotate(detail::writable(output), detail::tensor_of(detail::stored(X)), positions, options, false);
}

/// Returns X with the features of each head turned by the position of their row.
template <class Input>
detail::ResultFor<Input> rotate(const Eigen::DenseBase<Input>& X, const detail::Positions& positions,
                                const RotateOptions& options = {}) {
  detail::ResultFor<Input> output(X.rows(), X.cols());
  rotate_into(output, X, positions, options);
  return output;
}

/// Returns the gradient of X, given the gradient of rotate().
template <class DOut>
detail::ResultFor<DOut> rotate_backward(const Eigen::DenseBase<DOut>& dOut, const detail::Positions& positions,
                                        const RotateOptions& options = {}) {
  detail::check_trained_scalars<DOut>();
  detail::ResultFor<DOut> d_x(dOut.rows(), dOut.cols());
  detail::rotate(detail::tensor_of(d_x), detail::tensor_of(detail::stored(dOut)), positions, options, true);
  return d_x;
}

/// Writes the result of rotate_by() into a matrix, block or map.
template <class Output, class Input, class Angles>
void rotate_by_into(Output&& output, const Eigen::DenseBase<Input>& X, const Eigen::DenseBase<Angles>& angles,
                    const RotateOptions& options = {}) {
  using detail::stored, detail::tensor_of;
  detail::check_part_scalars<Input, Output>();
  detail::check_part_scalars<Angles>();
  detail::rotate_by(detail::writable(output), tensor_of(stored(X)), tensor_of(stored(angles)), options);
}

/// Turns pair j of every head in row i by angles(i, j), in radians. The angles are n × (width / 2), and may have
/// another type than X. Of options.rotary, only `pairing` and `width` count.
template <class Input, class Angles>
detail::ResultFor<Input> rotate_by(const Eigen::DenseBase<Input>& X, const Eigen::DenseBase<Angles>& angles,
                                   const RotateOptions& options = {}) {
  detail::ResultFor<Input> output(X.rows(), X.cols());
  rotate_by_into(output, X, angles, options);
  return output;
}

/// Returns the gradients of X and of the angles, given the gradient of rotate_by().
template <class DOut, class Input, class Angles>
RotationGradients<detail::ResultFor<Input>, detail::ResultFor<Angles>> rotate_by_backward(
    const Eigen::DenseBase<DOut>& dOut, const Eigen::DenseBase<Input>& X, const Eigen::DenseBase<Angles>& angles,
    const RotateOptions& options = {}) {
  using detail::stored, detail::tensor_of;
  detail::check_trained_scalars<Input, DOut>();
  detail::check_trained_scalars<Angles>();
  RotationGradients<detail::ResultFor<Input>, detail::ResultFor<Angles>> result;
  result.input.resize(X.rows(), X.cols());
  result.angles.resize(angles.rows(), angles.cols());
  detail::rotate_by_backward(tensor_of(result.input), tensor_of(result.angles), tensor_of(stored(dOut)),
                             tensor_of(stored(X)), tensor_of(stored(angles)), options);
  return result;
}

}  // namespace heed
