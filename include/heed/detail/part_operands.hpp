// The scalar types that the parts of a layer take. The parameters are Eigen objects.
#pragma once

#include <type_traits>

#include "heed/detail/eigen.hpp"

namespace heed::detail {

template <class First, class... Others>
constexpr void check_part_scalars() {
  using Scalar = typename First::Scalar;
  static_assert(kTypeOf<Scalar> == Type::float32 || kTypeOf<Scalar> == Type::float64 ||
                    kTypeOf<Scalar> == Type::float16 || kTypeOf<Scalar> == Type::bfloat16,
                "heed: this function takes float, double, Eigen::half or Eigen::bfloat16");
  static_assert((std::is_same_v<Scalar, typename std::decay_t<Others>::Scalar> && ...),
                "heed: the arguments need one scalar type");
}

template <class First, class... Others>
constexpr void check_trained_scalars() {
  using Scalar = typename First::Scalar;
  static_assert(std::is_same_v<Scalar, float> || std::is_same_v<Scalar, double>,
                "heed: this function takes float or double");
  check_part_scalars<First, Others...>();
}

}  // namespace heed::detail
