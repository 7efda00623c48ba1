#include "io/tensor_files.hpp"

#include "base/errors.hpp"
#include "heed/settings.hpp"
#include "io/files.hpp"

namespace heed::detail {
namespace {

namespace fs = std::filesystem;
using TensorMap = std::map<std::string, StoredTensor>;

TensorMap tensors_in(const fs::path& file) {
  std::ifstream bytes = open_to_read(file);
  const SafetensorsReader header = naming([&] { return utf8_of(file); }, [&] { return SafetensorsReader(bytes); });
  TensorMap tensors;
  for (const auto& [name, entry] : header.entries()) tensors.emplace(name, StoredTensor{entry, file});
  return tensors;
}

TensorMap tensors_of_shards(const fs::path& index) {
  const Settings places = Settings::read(index)["weight_map"];
  if (!places.given()) places.refuse_value("but must give each tensor's file");
  std::map<fs::path, TensorMap> shards;
  TensorMap tensors;
  for (const auto& [name, place] : places.members()) {
    const std::string file_name = place.text();
    const fs::path file = std::u8string(file_name.begin(), file_name.end());
    if (file != file.filename()) place.refuse_value("but must be a file beside the index");
    if (!shards.contains(file)) shards[file] = tensors_in(index.parent_path() / file);
    if (!shards[file].contains(name)) place.refuse_value("which has no such tensor");
    tensors.emplace(name, shards[file].at(name));
  }
  return tensors;
}

fs::path entry_file(const fs::path& path) {
  if (!is_folder(path)) return path;
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(file_in(path, name))) return file_in(path, name);
  }
  refuse(utf8_of(path), " has neither model.safetensors nor model.safetensors.index.json");
}

}  // namespace

void StoredTensor::read_rows(Index first, const Matrix& to) const {
  std::ifstream stream = open_to_read(file);
  if (!TensorEntry::read_rows(stream, first, to)) fail(utf8_of(file), ": reading failed in tensor ", name);
}

TensorFiles::TensorFiles(const fs::path& path)
    : path_(entry_file(path)), tensors_(path_.extension() == ".json" ? tensors_of_shards(path_) : tensors_in(path_)) {}

const StoredTensor& TensorFiles::at(const std::string& name) const {
  require(tensors_.contains(name), utf8_of(path_), " has no tensor ", name);
  return tensors_.at(name);
}

}  // namespace heed::detail
