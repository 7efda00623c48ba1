// Keys and values that a product cannot take, even with a weight of 0.
#pragma once

#include <cstdint>

#include "kernels/attention/key_source.hpp"
#include "kernels/simd/vector.hpp"

namespace heed::detail::HEED_ISA {

// A bit for each row of a tile of T that holds NaN or infinity or, if strict, whose squares overflow.
template <class T>
std::uint64_t find_outliers(const Matrix& tile, bool strict);

// The same, and if there are any, `tile` becomes a copy of `stored` in `room` with zeros in those rows.
template <class T>
std::uint64_t clear_outliers(Matrix& tile, const Matrix& stored, T* room, bool strict);

}  // namespace heed::detail::HEED_ISA
