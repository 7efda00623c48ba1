#include "seq2seq/model_file.hpp"

#include <algorithm>
#include <array>

#include "seq2seq/library.hpp"

namespace heed::seq2seq {

const std::map<std::string, Split>& split_names() {
  static const std::map<std::string, Split> names = {{"words", Split::kWords}, {"chars", Split::kChars}};
  return names;
}

const std::map<std::string, Score>& score_names() {
  static const std::map<std::string, Score> names = {{"additive", Score::kAdditive},
                                                     {"dot", Score::kDot},
                                                     {"general", Score::kGeneral},
                                                     {"scaled-dot", Score::kScaledDot},
                                                     {"none", Score::kNone}};
  return names;
}

namespace detail {
namespace {

constexpr const char* kFormat = "heed-seq2seq";
constexpr Index kVersion = 1;

struct Size {
  const char* name;
  Index Architecture::*field;
  Index most;
};
constexpr std::array<Size, 5> kSizes = {{{"embedding", &Architecture::embedding, 4096},
                                         {"encoder", &Architecture::encoder, 4096},
                                         {"decoder", &Architecture::decoder, 4096},
                                         {"attention", &Architecture::attention, 4096},
                                         {"encoder_layers", &Architecture::encoder_layers, 8}}};

template <class Choice>
const std::string& name_of(Choice choice, const std::map<std::string, Choice>& names) {
  const auto found = std::ranges::find(names, choice, [](const auto& entry) { return entry.second; });
  require(found != names.end(), "the architecture has an unknown split or score");
  return found->first;
}

template <class Choice>
Choice read_choice(const SafetensorsReader& file, const std::string& key, const std::map<std::string, Choice>& names) {
  require(names.contains(file.text(key)), "the metadata's ", key, " is unknown: ", file.text(key).substr(0, 40));
  return names.at(file.text(key));
}

}  // namespace

void check(const Architecture& architecture) {
  for (const Size& size : kSizes) {
    const Index value = architecture.*size.field;
    require(value >= 1 && value <= size.most, size.name, " must be in [1, ", size.most, "], but is ", value);
  }
  const bool compares_states = architecture.score == Score::kDot || architecture.score == Score::kScaledDot;
  require(!compares_states || architecture.decoder == 2 * architecture.encoder, "the ",
          name_of(architecture.score, score_names()), " score needs decoder = 2 × encoder, but they are ",
          architecture.decoder, " and ", architecture.encoder, "; the general score takes any sizes");
}

Metadata metadata_of(const ModelData& model) {
  const Architecture& architecture = model.network.architecture;
  Metadata metadata = {{"format", kFormat},
                       {"version", std::to_string(kVersion)},
                       {"source", name_of(architecture.source, split_names())},
                       {"target", name_of(architecture.target, split_names())},
                       {"score", name_of(architecture.score, score_names())},
                       {"source_vocabulary", model.source.to_lines()},
                       {"target_vocabulary", model.target.to_lines()}};
  for (const Size& size : kSizes) metadata[size.name] = std::to_string(architecture.*size.field);
  return metadata;
}

void write_model(const std::filesystem::path& path, const ModelData& model) {
  write_safetensors(path, metadata_of(model), model.network.parameters.tensors, model.network.parameters.values);
}

std::shared_ptr<ModelData> read_model(std::istream& bytes) {
  SafetensorsReader file(bytes);
  require(file.has("format") && file.text("format") == kFormat, "this safetensors file is not a heed seq2seq model");
  const Index version = file.integer("version");
  require(version <= kVersion, "the model has format version ", version,
          ", and needs a newer heed: this one reads up to ", kVersion);
  require(version >= 1, "the model's format version is not valid: ", version);

  Architecture architecture;
  architecture.source = read_choice(file, "source", split_names());
  architecture.target = read_choice(file, "target", split_names());
  architecture.score = read_choice(file, "score", score_names());
  for (const Size& size : kSizes) architecture.*size.field = file.integer(size.name);
  check(architecture);

  auto model = std::make_shared<ModelData>(architecture, Vocabulary::from_lines(file.text("source_vocabulary")),
                                           Vocabulary::from_lines(file.text("target_vocabulary")));
  model->network.parameters.values = file.read(model->network.parameters.tensors);
  model->network.pack(false);
  return model;
}

}  // namespace detail
}  // namespace heed::seq2seq
