// The state of unfinished training, in a safetensors file beside the model's.
#pragma once

#include <filesystem>
#include <vector>

#include "heed/seq2seq.hpp"
#include "io/safetensors.hpp"
#include "seq2seq/library.hpp"

namespace heed::seq2seq::detail {

struct TrainingState {
  Index step = 0;
  Errors best;                                           // the validation errors of the model in the file
  Index best_epoch = 0;                                  // the first that had those
  std::vector<std::vector<std::vector<float>*>> arrays;  // Learner::arrays() of each network
};

class Checkpoint {
 public:
  // Throws if there is a file, and it is damaged or comes from other pairs or settings.
  Checkpoint(const std::filesystem::path& model_path, const std::vector<Pair>& pairs, const Architecture& architecture,
             const TrainingOptions& options);

  // A training goes on as it began. One that took the Unicode forms of a text for different sources still does, and if
  // it normalised nothing, the default normalisation does not change that.
  bool groups_forms() const { return groups_forms_; }
  const Architecture& architecture() const { return architecture_; }
  bool exists() const { return std::filesystem::exists(path_); }

  void save(const TrainingState& state) const;
  void restore(TrainingState& state) const;
  void remove() const { std::filesystem::remove(path_); }

 private:
  std::filesystem::path path_;
  Architecture architecture_;
  Metadata settings_;
  bool groups_forms_ = true;
};

}  // namespace heed::seq2seq::detail
