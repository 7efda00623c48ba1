// The tensors of a checkpoint lie in one safetensors file, or in the shards that an index names. Only headers are held.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "io/safetensors.hpp"

namespace heed::detail {

struct StoredTensor : TensorEntry {
  std::filesystem::path file;

  void read_rows(Index first, const Matrix& to) const;
};

class TensorFiles {
 public:
  // The path is a file, an index ending in .json, or a folder with model.safetensors or model.safetensors.index.json.
  explicit TensorFiles(const std::filesystem::path& path);

  const std::map<std::string, StoredTensor>& all() const { return tensors_; }
  const StoredTensor& at(const std::string& name) const;  // refuses a name that is not there

 private:
  std::filesystem::path path_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace heed::detail
