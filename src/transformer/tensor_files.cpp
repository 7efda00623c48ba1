#include "transformer/tensor_files.hpp"

#include "base/aligned_memory.hpp"
#include "base/errors.hpp"
#include "base/float_modes.hpp"
#include "heed/settings.hpp"
#include "io/files.hpp"
#include "io/safetensors.hpp"
#include "kernels/table.hpp"

namespace heed::detail {
namespace {

namespace fs = std::filesystem;
using TensorMap = std::map<std::string, StoredTensor>;

constexpr Index kReadBytes = 1 << 18;

Type type_named(const std::string& name) {
  if (name == "F64") return Type::float64;
  if (name == "F32") return Type::float32;
  if (name == "F16") return Type::float16;
  return name == "BF16" ? Type::bfloat16 : Type::other;
}

StoredTensor checked_tensor(const std::string& name, const SafetensorsReader::Entry& entry, const fs::path& file,
                            const SafetensorsReader& header) {
  require(entry.end <= header.data_size(), "the file is truncated: tensor ", name, " ends ",
          entry.end - header.data_size(), " bytes after it");
  StoredTensor tensor{name, entry.type, type_named(entry.type),           entry.shape, 1,
                      1,    file,       header.data_begin() + entry.begin};
  Index reach = bytes_of(tensor.type);  // counts an empty axis as 1, so that no part of the shape overflows
  for (const Index size : entry.shape) {
    require(size >= 0 && larger(size, 1) <= INT64_MAX / reach, "tensor ", name, " has an impossible shape");
    reach *= larger(size, 1);
    tensor.rows *= tensor.cols;
    tensor.cols = size;
  }
  require(tensor.type == Type::other || tensor.rows * tensor.cols * bytes_of(tensor.type) == entry.end - entry.begin,
          "tensor ", name, " is ", entry.type, " ", shape_text(entry.shape), ", but has ", entry.end - entry.begin,
          " bytes");
  return tensor;
}

TensorMap tensors_in(const fs::path& file) {
  std::ifstream bytes = open_to_read(file);
  return naming([&] { return utf8_of(file); },
                [&] {
                  const SafetensorsReader header(bytes);
                  TensorMap tensors;
                  std::multimap<Index, std::pair<Index, std::string>> extents;
                  for (const auto& [name, entry] : header.entries()) {
                    tensors.emplace(name, checked_tensor(name, entry, file, header));
                    if (entry.end > entry.begin) extents.insert({entry.begin, {entry.end, name}});
                  }
                  Index covered = 0;
                  for (const auto& [begin, extent] : extents) {
                    require(begin >= covered, "tensor ", extent.second, " overlaps another");
                    covered = extent.first;
                  }
                  return tensors;
                });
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
  if (!fs::is_directory(path)) return path;
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(file_in(path, name))) return file_in(path, name);
  }
  refuse(utf8_of(path), " has neither model.safetensors nor model.safetensors.index.json");
}

// The kernels convert within one arithmetic.
void convert(const Matrix& from, const Matrix& to) {
  if (format_of(from.type).arithmetic == format_of(to.type).arithmetic) return kernels_for(to.type).copy(from, to);
  for (Index i = 0; i < from.rows; ++i) {
    for (Index j = 0; j < from.cols; ++j) write(to, i, j, read(from, i, j));
  }
}

}  // namespace

void StoredTensor::read_rows(Index first, const Matrix& to) const {
  if (to.rows == 0 || cols == 0) return;
  const DefaultFloatModes modes;
  const Index row_bytes = cols * bytes_of(type);
  const Index rows_at_once = smaller(to.rows, larger(1, kReadBytes / row_bytes));
  const AlignedMemory buffer = allocate_aligned(rows_at_once * row_bytes);
  std::ifstream bytes = open_to_read(file);
  bytes.seekg(begin + first * row_bytes);
  for (Index piece = 0; piece * rows_at_once < to.rows; ++piece) {
    const Range part = Range{0, to.rows}.piece(piece, rows_at_once);
    if (!bytes.read(reinterpret_cast<char*>(buffer.get()), part.size() * row_bytes)) {
      fail(utf8_of(file), ": reading failed in tensor ", name);
    }
    convert({buffer.get(), part.size(), cols, cols, 1, type}, to.row_block(part));
  }
}

TensorFiles::TensorFiles(const fs::path& path)
    : path_(entry_file(path)), tensors_(path_.extension() == ".json" ? tensors_of_shards(path_) : tensors_in(path_)) {}

const StoredTensor& TensorFiles::at(const std::string& name) const {
  require(tensors_.contains(name), utf8_of(path_), " has no tensor ", name);
  return tensors_.at(name);
}

}  // namespace heed::detail
