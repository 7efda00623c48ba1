#include "seq2seq/model_file.hpp"

#include "seq2seq/settings.hpp"

namespace heed::seq2seq::detail {
namespace {

constexpr const char* kFormat = "heed-seq2seq";

// An ensemble's networks lie end to end.
std::vector<TensorPlace> tensors_of(const ModelData& model) {
  const Parameters<float>& first = model.networks.front()->parameters;
  if (model.networks.size() == 1) return first.tensors;
  std::vector<TensorPlace> tensors;
  for (Index i = 0; i < std::ssize(model.networks); ++i) {
    for (const TensorPlace& tensor : first.tensors) {
      tensors.push_back({"member." + std::to_string(i) + "." + tensor.name, tensor.shape,
                         i * first.size() + tensor.offset, tensor.size});
    }
  }
  return tensors;
}

}  // namespace

ModelData::ModelData(const Architecture& sizes, Vocabulary source_vocabulary, Vocabulary target_vocabulary)
    : architecture(sizes), source(std::move(source_vocabulary)), target(std::move(target_vocabulary)) {
  for (Index i = 0; i < sizes.ensemble; ++i) networks.push_back(make_network<float>(sizes, token_counts()));
}

void write_model(const std::filesystem::path& path, const ModelData& model) {
  Metadata metadata = metadata_of(model.architecture);
  metadata.insert({{"format", kFormat},
                   {"version", std::to_string(kLatestVersion)},
                   {"source_vocabulary", model.source.to_lines()},
                   {"target_vocabulary", model.target.to_lines()}});
  std::vector<float> numbers;
  numbers.reserve(model.parameter_count());
  for (const auto& network : model.networks) {
    numbers.insert(numbers.end(), network->parameters.values.begin(), network->parameters.values.end());
  }
  write_safetensors(path, metadata, tensors_of(model), numbers);
}

std::shared_ptr<ModelData> read_model(std::istream& bytes) {
  SafetensorsReader file(bytes);
  require(file.has("format") && file.text("format") == kFormat, "this safetensors file is not a heed seq2seq model");
  migrate(file);
  const Architecture architecture = read_architecture(file);
  auto model = std::make_shared<ModelData>(architecture, Vocabulary::from_lines(file.text("source_vocabulary")),
                                           Vocabulary::from_lines(file.text("target_vocabulary")));
  const std::vector<float> numbers = file.read(tensors_of(*model));
  auto next = numbers.begin();
  for (const auto& network : model->networks) {
    network->parameters.values.assign(next, next + network->parameters.size());
    next += network->parameters.size();
    network->pack_to_predict();
  }
  return model;
}

}  // namespace heed::seq2seq::detail
