#include "matrix.hpp"

#include <Eigen/Core>
#include <cstring>
#include <utility>

namespace heed::detail {

long double read(const Matrix& matrix, Index row, Index col) {
  const void* place = matrix.at(row, col);
  switch (matrix.type) {
    case Type::float16:
      return static_cast<float>(*static_cast<const Eigen::half*>(place));
    case Type::bfloat16:
      return static_cast<float>(*static_cast<const Eigen::bfloat16*>(place));
    case Type::float32:
      return *static_cast<const float*>(place);
    case Type::float64:
      return *static_cast<const double*>(place);
    default:
      return *static_cast<const long double*>(place);
  }
}

void write(const Matrix& matrix, Index row, Index col, long double value) {
  void* place = matrix.at(row, col);
  switch (matrix.type) {
    case Type::float16:
      *static_cast<Eigen::half*>(place) = Eigen::half(static_cast<float>(value));
      break;
    case Type::bfloat16:
      *static_cast<Eigen::bfloat16*>(place) = Eigen::bfloat16(static_cast<float>(value));
      break;
    case Type::float32:
      *static_cast<float*>(place) = static_cast<float>(value);
      break;
    case Type::float64:
      *static_cast<double*>(place) = static_cast<double>(value);
      break;
    default:
      *static_cast<long double*>(place) = value;
  }
}

void fill_zero(const Matrix& matrix) {
  if (!matrix.given() || matrix.rows <= 0 || matrix.cols <= 0) return;
  const Matrix lines = matrix.col_step == 1 ? matrix : matrix.transposed();
  const Index run = lines.col_step == 1 ? lines.cols : 1;
  for (Index r = 0; r < lines.rows; ++r) {
    for (Index c = 0; c < lines.cols; c += run) {
      std::memset(lines.at(r, c), 0, static_cast<std::size_t>(run * bytes_of(lines.type)));
    }
  }
}

void fill_zero(const Tensor& tensor) {
  if (tensor.shape[1] > 1 && tensor.strides[1] == tensor.shape[3] * tensor.strides[3]) {  // heads side by side
    Tensor joined = tensor;
    joined.shape[3] *= std::exchange(joined.shape[1], 1);
    return fill_zero(joined);
  }
  for (Index batch = 0; batch < tensor.shape[0]; ++batch) {
    for (Index head = 0; head < tensor.shape[1]; ++head) fill_zero(matrix_of(tensor, batch, head));
  }
}

}  // namespace heed::detail
