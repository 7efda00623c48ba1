// The safetensors container, for 32-bit floats: 8 bytes of header length, a JSON header, then the tensors end to end.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "heed/view.hpp"

namespace heed::detail {

using Metadata = std::map<std::string, std::string>;

// Where a row-major tensor lies in a flat array of numbers.
struct TensorPlace {
  std::string name;
  std::vector<Index> shape;
  Index offset = 0;
  Index size = 0;
};

// For messages: [2, 3].
std::string shape_text(const std::vector<Index>& shape);

void write_safetensors(const std::filesystem::path& path, const Metadata& metadata,
                       const std::vector<TensorPlace>& tensors, std::span<const float> numbers);

// Reads in two steps, so that the metadata can say which tensors to expect.
class SafetensorsReader {
 public:
  struct Entry {
    std::string type;
    std::vector<Index> shape;
    Index begin = 0;  // in bytes from the end of the header
    Index end = 0;
  };

  explicit SafetensorsReader(std::istream& bytes);

  // As the header has them: their sizes and offsets are not yet checked.
  const std::map<std::string, Entry>& entries() const { return entries_; }
  Index data_begin() const { return data_begin_; }
  Index data_size() const { return data_size_; }

  // The value of a key in the metadata. Throws if there is none, or if it is not of that form.
  bool has(const std::string& key) const { return metadata_.contains(key); }
  const std::string& text(const std::string& key) const;
  Index integer(const std::string& key) const;
  void add_if_missing(Metadata metadata) { metadata_.merge(metadata); }

  // The flat array of `expected`. Throws before allocating it unless the file has just these tensors, in any order.
  std::vector<float> read(const std::vector<TensorPlace>& expected);

 private:
  void parse(const std::string& header);
  void check(const std::vector<TensorPlace>& expected) const;

  std::istream& bytes_;
  Index data_begin_ = 0;
  Index data_size_ = 0;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

}  // namespace heed::detail
