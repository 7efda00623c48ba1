// The state of unfinished training, in a safetensors file beside the model's.
#pragma once

#include <filesystem>
#include <vector>

#include "heed/seq2seq.hpp"
#include "io/safetensors.hpp"
#include "nn/adam.hpp"
#include "seq2seq/library.hpp"

namespace heed::seq2seq::detail {

// Batches and dropout follow from the seed and the step, so this and the parameters are all there is to keep.
struct TrainingState {
  Index step = 0;
  Adam adam;
  Errors best;  // the validation errors of the model in the file
};

class Checkpoint {
 public:
  Checkpoint(const std::filesystem::path& model_path, const std::vector<Pair>& pairs, const Metadata& model,
             const TrainingOptions& options);

  void save(const TrainingState& state, const std::vector<float>& values) const;
  // Does nothing if there is no file. Throws if it is damaged, or comes from other pairs or settings.
  void restore(TrainingState& state, std::vector<float>& values) const;
  void remove() const;

 private:
  std::filesystem::path path_;
  Metadata settings_;
};

}  // namespace heed::seq2seq::detail
