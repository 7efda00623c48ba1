#include "base/tensors.hpp"

#include "base/errors.hpp"
#include "heed/detail/library.hpp"

namespace heed::detail {

std::string shape_text(const Tensor& tensor) {
  const Index* shape = tensor.shape;
  if (tensor.form == Form::matrix) return joined(shape[2], " x ", shape[1] * shape[3]);
  return joined("[", shape[0], ", ", shape[1], ", ", shape[2], ", ", shape[3], "]");
}

Tensor dense_tensor(Type type, void* data, const Axes& shape) {
  Tensor tensor = tensor_of(View<char>(static_cast<char*>(data), shape));
  tensor.type = type;
  return tensor;
}

void refuse_unusable(const char* name, const Tensor& tensor) {
  Index count = 1;
  for (const Index size : tensor.shape) {
    if (size < 0) refuse("a size of ", name, " is negative: ", shape_text(tensor));
    if (!multiply_if_it_fits(count, size)) refuse("too many elements in ", name, ": ", shape_text(tensor));
  }
  refuse("the pointer of ", name, " ", shape_text(tensor), " is null");
}

void refuse_heads(const char* name, const Tensor& tensor, Index heads) {
  refuse("the ", tensor.shape[3], " columns of ", name, " do not divide into ", heads, " heads");
}

void check_matrix_shape(const char* name, const Tensor& matrix, Index rows, Index columns) {
  if (matrix.shape[2] == rows && matrix.shape[3] == columns) return;
  refuse(name, " is ", shape_text(matrix), ", but must be ", rows, " x ", columns);
}

void refuse_shape(const char* name, const Tensor& tensor, Type type, const Axes& shape) {
  if (tensor.type != type) refuse(name, " holds ", name_of(tensor.type), ", but must hold ", name_of(type));
  if (tensor.form == Form::matrix) check_matrix_shape(name, tensor, shape[2], shape[1] * shape[3]);
  check_usable(name, tensor);
  refuse(name, " is ", shape_text(tensor), ", but must be ", shape_text(dense_tensor(type, nullptr, shape)));
}

}  // namespace heed::detail
