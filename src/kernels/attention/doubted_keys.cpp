#include "kernels/attention/doubted_keys.hpp"

#include "kernels/formats/packing.hpp"
#include "kernels/simd/for_vectors.hpp"
#include "kernels/table.hpp"

namespace heed::detail::HEED_ISA {
namespace {

// Returns Σ x · (x · factor), as a vector. With a factor of 0 it only tells whether all x are finite.
template <class T>
HEED_INLINE Vector<T> squares_of(const T* line, Index length, Index step, T factor) {
  if (step != 1) {
    T total = 0;
    for (Index c = 0; c < length; ++c) total += line[c * step] * factor * line[c * step];
    return select(lane_numbers<T>() == T(0), splat(total), Vector<T>{});
  }
  Vector<T> sum{};
  for_vectors<T>(length, [&](Index c, Index count) {
    const Vector<T> x = load_first<T>(line + c, count);
    sum += x * factor * x;
  });
  return sum;
}

template <class T>
T sum_of_squares(const Matrix& matrix, T factor) {
  const MatrixOf<T> lines = (matrix.col_step == 1 ? matrix : matrix.transposed()).as<T>();
  Vector<T> sum{};
  for (Index r = 0; r < lines.rows; ++r) sum += squares_of(lines.row(r), lines.cols, lines.col_step, factor);
  return sum_of_lanes(sum);
}

}  // namespace

template <class T>
std::uint64_t find_doubted(const Matrix& tile, bool strict) {
  const T factor = strict ? 1 : 0;
  if (is_finite(sum_of_squares(tile, factor))) return 0;
  const MatrixOf<T> rows = tile.as<T>();
  std::uint64_t bits = 0;
  for (Index r = 0; r < rows.rows; ++r) {
    bits |= std::uint64_t{!is_finite(sum_of_lanes(squares_of(rows.row(r), rows.cols, rows.col_step, factor)))} << r;
  }
  return bits;
}

template <class T>
std::uint64_t clear_doubted(Matrix& tile, const Matrix& stored, T* room, bool strict) {
  if (is_finite(sum_of_squares(tile, T(strict ? 1 : 0)))) return 0;
  const Index step = line_step<T>(tile.cols);
  pack(stored, room, step);
  tile = row_major(room, tile.rows, tile.cols, step);
  const std::uint64_t bits = find_doubted<T>(tile, strict);
  for (std::uint64_t left = bits; left != 0; left &= left - 1) set_zero(room + lowest_bit(left) * step, step);
  return bits;
}

// The square of a product of two such rows is finite. A tile's sum stands in for each of its rows.
template <class T>
bool is_moderate(const Matrix& tile, double factor) {
  constexpr double kLimit = sizeof(T) == 4 ? 1e19 : 1e153;
  return sum_of_squares(tile, T(1)) * factor * factor < kLimit;
}

template std::uint64_t find_doubted<float>(const Matrix&, bool);
template std::uint64_t find_doubted<double>(const Matrix&, bool);
template std::uint64_t clear_doubted(Matrix&, const Matrix&, float*, bool);
template std::uint64_t clear_doubted(Matrix&, const Matrix&, double*, bool);

void add_is_moderate(AttentionKernels& table) {
  table.floats.is_moderate = is_moderate<float>;
  table.doubles.is_moderate = is_moderate<double>;
}

}  // namespace heed::detail::HEED_ISA
