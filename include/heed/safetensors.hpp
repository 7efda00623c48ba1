// Reads the tensors of a safetensors checkpoint as Eigen matrices. Link heed::transformer.
// A damaged file or an unknown name throws std::invalid_argument, and a failure to read std::runtime_error.
// Copies share the header, and all calls may run concurrently.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "heed/detail/eigen.hpp"
#include "heed/detail/export.hpp"

namespace heed {
namespace detail {
class TensorFiles;
}

class Safetensors {
 public:
  // A file, the index of a sharded checkpoint, or a folder with model.safetensors or its index. Reads no numbers yet.
  HEED_MODEL_API explicit Safetensors(const std::filesystem::path& path);
  Safetensors(const Safetensors&) = default;  // and no move, which would leave one empty
  Safetensors& operator=(const Safetensors&) = default;

  HEED_MODEL_API std::vector<std::string> names() const;
  HEED_MODEL_API bool contains(const std::string& name) const;
  HEED_MODEL_API std::vector<Index> shape(const std::string& name) const;
  HEED_MODEL_API std::string type(const std::string& name) const;  // as the file spells it: "F32", "BF16", "I64"

  // From F64, F32, F16 or BF16. The last axis gives the columns and the others the rows, so a vector is one row.
  template <class T = float>
  Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> matrix(const std::string& name) const {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, Eigen::half> ||
                      std::is_same_v<T, Eigen::bfloat16>,
                  "heed: a tensor is read as float, double, Eigen::half or Eigen::bfloat16");
    const auto [rows, cols] = matrix_size(name);
    Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> result(rows, cols);
    read(name, detail::tensor_of(result));
    return result;
  }

 private:
  HEED_MODEL_API std::pair<Index, Index> matrix_size(const std::string& name) const;
  HEED_MODEL_API void read(const std::string& name, const detail::Tensor& matrix) const;

  std::shared_ptr<const detail::TensorFiles> files_;
};

}  // namespace heed
