#include "io/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <istream>

#include "base/errors.hpp"
#include "io/files.hpp"
#include "io/json.hpp"

namespace heed::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr Index kLengthBytes = 8;
constexpr Index kFloatBytes = 4;
constexpr Index kMaxHeaderBytes = 100'000'000;  // the format's own limit
constexpr std::size_t kMaxHeaderDepth = 3;      // header, tensor, shape

std::vector<Index> sizes_of(const nlohmann::json& list) {
  require(list.is_array() && std::ranges::all_of(list, [](const auto& item) { return item.is_number_unsigned(); }),
          "the header is damaged: a shape or an offset is not a list of whole numbers");
  return list.get<std::vector<Index>>();
}

std::string json_string(const std::string& text) { return nlohmann::json(text).dump(); }

std::string json_list(const std::vector<Index>& numbers) {
  std::string text = shape_text(numbers);
  std::erase(text, ' ');
  return text;
}

// The members' values are JSON already. A nlohmann::json of lists and objects is not safe to destroy: see json.hpp.
std::string json_object(const std::map<std::string, std::string>& members) {
  std::string text;
  for (const auto& [key, value] : members) text += (text.empty() ? "" : ",") + json_string(key) + ':' + value;
  return '{' + text + '}';
}

}  // namespace

std::string shape_text(const std::vector<Index>& shape) {
  std::string text;
  for (const Index size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return '[' + text + ']';
}

void write_safetensors(const std::filesystem::path& path, const Metadata& metadata,
                       const std::vector<TensorPlace>& tensors, std::span<const float> numbers) {
  Metadata quoted;
  for (const auto& [key, value] : metadata) quoted[key] = json_string(value);
  std::map<std::string, std::string> members;
  members["__metadata__"] = json_object(quoted);
  for (const TensorPlace& tensor : tensors) {
    const std::vector<Index> offsets{tensor.offset * kFloatBytes, (tensor.offset + tensor.size) * kFloatBytes};
    members[tensor.name] = json_object(
        {{"dtype", json_string("F32")}, {"shape", json_list(tensor.shape)}, {"data_offsets", json_list(offsets)}});
  }
  std::string header = json_object(members);
  header.resize((header.size() + 7) / 8 * 8, ' ');  // aligns the tensors, for readers that map the file
  const Index length = std::ssize(header);
  require(length <= kMaxHeaderBytes, "the metadata is too large for a safetensors file");
  replace_file(path, {{reinterpret_cast<const char*>(&length), kLengthBytes},
                      header,
                      {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()}});
}

SafetensorsReader::SafetensorsReader(std::istream& bytes) : bytes_(bytes) {
  const Index begin = bytes.tellg();
  const Index end = bytes.seekg(0, std::ios::end).tellg();
  require(begin >= 0 && end >= 0, "a model must be read from a file or a buffer, not from a pipe");
  Index length = 0;
  bytes.seekg(begin).read(reinterpret_cast<char*>(&length), kLengthBytes);
  require(bytes.good(), "the file is empty or truncated: it has ", end - begin, " bytes");
  require(std::string_view(reinterpret_cast<char*>(&length), kLengthBytes) != "version ",
          "this is a Git LFS pointer, and not a safetensors file: fetch the file with git lfs pull");
  require(length > 0 && length <= kMaxHeaderBytes, "this is not a safetensors file");
  data_begin_ = begin + kLengthBytes + length;
  data_size_ = end - data_begin_;
  require(data_size_ >= 0, "the file is truncated inside its header, or is not a safetensors file");

  std::string header(static_cast<std::size_t>(length), ' ');
  bytes.read(header.data(), length);
  const std::size_t start = header.find_first_not_of(" \t\r\n");
  require(start != std::string::npos && header[start] == '{', "this is not a safetensors file");
  try {
    parse(header);
  } catch (const nlohmann::json::exception& error) {
    refuse("the header is damaged: ", std::string_view(error.what()).substr(0, 200));
  }
}

void SafetensorsReader::parse(const std::string& header) {
  const JsonDocument json =
      naming([] { return "the header is damaged"; }, [&] { return JsonDocument(header, kMaxHeaderDepth); });
  for (const auto& item : json.root().items()) {
    const nlohmann::json& value = item.value();
    if (item.key() == "__metadata__") {
      metadata_ = value.get<Metadata>();
      continue;
    }
    const std::vector<Index> offsets = sizes_of(value.at("data_offsets"));
    require(offsets.size() == 2 && offsets[0] >= 0 && offsets[0] <= offsets[1], "the header is damaged: tensor ",
            item.key(), " has no valid offsets");
    entries_[item.key()] = {value.at("dtype").get<std::string>(), sizes_of(value.at("shape")), offsets[0], offsets[1]};
  }
}

const std::string& SafetensorsReader::text(const std::string& key) const {
  require(has(key), "the metadata has no ", key);
  return metadata_.at(key);
}

Index SafetensorsReader::integer(const std::string& key) const {
  const std::string& digits = text(key);
  Index value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  require(error == std::errc() && end == digits.data() + digits.size(), "the metadata's ", key, " is not an integer");
  return value;
}

void SafetensorsReader::check(const std::vector<TensorPlace>& expected) const {
  std::map<Index, Index> extents;
  for (const TensorPlace& tensor : expected) {
    require(entries_.contains(tensor.name), "the file is inconsistent: it has no tensor ", tensor.name);
    const Entry& entry = entries_.at(tensor.name);
    require(entry.type == "F32", "tensor ", tensor.name, " is of type ", entry.type, ", not F32");
    require(entry.shape == tensor.shape, "the file is inconsistent: tensor ", tensor.name, " has shape ",
            shape_text(entry.shape), ", but the metadata calls for ", shape_text(tensor.shape));
    require(entry.end - entry.begin == tensor.size * kFloatBytes && extents.emplace(entry.begin, entry.end).second,
            "the file is inconsistent: tensor ", tensor.name, " has the wrong offsets");
  }
  require(entries_.size() == expected.size(), "the file is inconsistent: it has ", entries_.size(),
          " tensors, but the metadata calls for ", expected.size());
  Index covered = 0;
  for (const auto& [begin, end] : extents) {
    require(begin == covered, "the file is inconsistent: its tensors overlap or leave gaps");
    covered = end;
  }
  require(covered == data_size_, "the file is ", covered > data_size_ ? "truncated" : "too long", ": it has ",
          data_size_, " bytes of tensors, and should have ", covered);
}

std::vector<float> SafetensorsReader::read(const std::vector<TensorPlace>& expected) {
  check(expected);
  std::vector<float> numbers(static_cast<std::size_t>(data_size_ / kFloatBytes));
  for (const TensorPlace& tensor : expected) {
    float* const first = numbers.data() + tensor.offset;
    bytes_.seekg(data_begin_ + entries_.at(tensor.name).begin);
    if (!bytes_.read(reinterpret_cast<char*>(first), tensor.size * kFloatBytes)) {
      fail("reading failed in tensor ", tensor.name);
    }
    require(std::all_of(first, first + tensor.size, [](float number) { return std::isfinite(number); }), "tensor ",
            tensor.name, " holds a NaN or an infinity");
  }
  return numbers;
}

}  // namespace heed::detail
