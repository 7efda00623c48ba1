#include "base/matrix.hpp"

#include <cstring>
#include <utility>

namespace heed::detail {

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
