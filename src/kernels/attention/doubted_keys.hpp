// A key or a value is doubted if a product cannot take it, even with a weight of 0.
#pragma once

#include <cstdint>

#include "kernels/attention/key_source.hpp"
#include "kernels/simd/vector.hpp"

namespace heed::detail::HEED_ISA {

// Returns a bit for each row of a tile of T that holds NaN or infinity or, if strict, whose squares overflow.
template <class T>
std::uint64_t find_doubted(const Matrix& tile, bool strict);

// Returns the same bits. If there are any, `tile` becomes a copy of `stored` in `room` with zeros in those rows.
template <class T>
std::uint64_t clear_doubted(Matrix& tile, const Matrix& stored, T* room, bool strict);

}  // namespace heed::detail::HEED_ISA
