#include "seq2seq/checkpoint.hpp"

#include <algorithm>
#include <array>
#include <iomanip>

#include "io/files.hpp"
#include "seq2seq/random.hpp"

namespace heed::seq2seq::detail {
namespace {

constexpr std::array<std::pair<const char*, Index Errors::*>, 4> kBest = {{{"best_sources", &Errors::sources},
                                                                           {"best_wrong", &Errors::wrong_sources},
                                                                           {"best_tokens", &Errors::reference_tokens},
                                                                           {"best_edits", &Errors::edits}}};

std::vector<TensorPlace> tensors_for(Index size) {
  return {{"values", {size}, 0, size}, {"adam.mean", {size}, size, size}, {"adam.square", {size}, 2 * size, size}};
}

std::string fingerprint(const std::vector<Pair>& pairs) {
  std::uint64_t hash = 0;
  for (const Pair& pair : pairs) {
    for (const char byte : pair.source + '\t' + pair.target + '\n')
      hash = Random::mix(hash + static_cast<unsigned char>(byte));
  }
  return std::to_string(hash);
}

std::string text_of(double number) { return (std::ostringstream() << std::setprecision(15) << number).str(); }

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& model_path, const std::vector<Pair>& pairs, const Metadata& model,
                       const TrainingOptions& options)
    : path_(model_path.string() + ".resume"),
      settings_{{"format", "heed-seq2seq-training"},
                {"data", fingerprint(pairs)},
                {"epochs", std::to_string(options.epochs)},
                {"batch", std::to_string(options.batch)},
                {"rate", text_of(options.rate)},
                {"clip", text_of(options.clip)},
                {"dropout", text_of(options.dropout)},
                {"label_smoothing", text_of(options.label_smoothing)},
                {"weight_decay", text_of(options.weight_decay)},
                {"validation", text_of(options.validation)},
                {"seed", std::to_string(options.seed)}} {
  settings_.insert(model.begin(), model.end());
  settings_.erase("source_vocabulary");  // these follow from the rest
  settings_.erase("target_vocabulary");
}

void Checkpoint::save(const TrainingState& state, const std::vector<float>& values) const {
  Metadata metadata = settings_;
  metadata["step"] = std::to_string(state.step);
  for (const auto& [key, field] : kBest) metadata[key] = std::to_string(state.best.*field);
  std::vector<float> numbers = values;
  numbers.insert(numbers.end(), state.adam.mean.begin(), state.adam.mean.end());
  numbers.insert(numbers.end(), state.adam.square.begin(), state.adam.square.end());
  write_safetensors(path_, metadata, tensors_for(std::ssize(values)), numbers);
}

void Checkpoint::restore(TrainingState& state, std::vector<float>& values) const {
  if (!std::filesystem::exists(path_)) return;
  std::ifstream bytes = open_to_read(path_);
  const auto place = [&] { return "cannot resume from " + path_.string() + " (delete it to start afresh)"; };
  naming(place, [&] {
    SafetensorsReader file(bytes);
    for (const auto& [key, value] : settings_) {
      require(key != "data" || file.text(key) == value, "it was trained on other pairs");
      require(file.text(key) == value, "it has ", key, " ", file.text(key), ", not ", value);
    }
    state.step = file.integer("step");
    require(state.step >= 0, "its step is negative");
    for (const auto& [key, field] : kBest) state.best.*field = file.integer(key);
    const Index size = std::ssize(values);
    const std::vector<float> numbers = file.read(tensors_for(size));
    std::copy_n(numbers.begin(), size, values.begin());
    std::copy_n(numbers.begin() + size, size, state.adam.mean.begin());
    std::copy_n(numbers.begin() + 2 * size, size, state.adam.square.begin());
  });
}

void Checkpoint::remove() const { std::filesystem::remove(path_); }

}  // namespace heed::seq2seq::detail
