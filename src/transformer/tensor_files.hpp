// The tensors of a checkpoint: one safetensors file, or the shards that an index names. Only headers are held.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/matrix.hpp"

namespace heed::detail {

struct StoredTensor {
  std::string name;
  std::string type_name;  // as the file spells it
  Type type;              // Type::other, unless it is a floating-point type that heed reads
  std::vector<Index> shape;
  Index rows, cols;  // the last axis is the columns
  std::filesystem::path file;
  Index begin;  // in bytes

  // Converts to.rows of its rows, from `first` on, to the type of `to`.
  void read_rows(Index first, const Matrix& to) const;
};

class TensorFiles {
 public:
  // A file, an index ending in .json, or a folder with model.safetensors or model.safetensors.index.json.
  explicit TensorFiles(const std::filesystem::path& path);

  const std::map<std::string, StoredTensor>& all() const { return tensors_; }
  const StoredTensor& at(const std::string& name) const;  // refuses a name that is not there

 private:
  std::filesystem::path path_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace heed::detail
