// Where a training keeps its best model so far, and where that goes when the training has finished.
#pragma once

#include <filesystem>

#include "seq2seq/model_file.hpp"

namespace heed::seq2seq::detail {

class ModelPlace {
 public:
  // Throws if a file that the training might replace is not a model.
  ModelPlace(const std::filesystem::path& path, bool resumes);

  // Whether the path holds a model already. The best one then waits beside it.
  bool waits() const { return waits_; }
  const std::filesystem::path& of_best() const { return waits_ ? waiting_ : path_; }
  // Where a training that resumes has left its best model, if anywhere. Its first run may have written the path itself.
  const std::filesystem::path& of_saved() const { return std::filesystem::exists(waiting_) ? waiting_ : path_; }

  // Puts a waiting model into the path. If the earlier one is far better on these pairs, the new one goes to a file
  // beside it instead, and the result says so.
  std::optional<std::string> settle(const std::vector<Pair>& pairs, const TrainingOptions& options) const;
  void clean_up() const { std::filesystem::remove(waiting_); }

 private:
  std::filesystem::path path_, waiting_;
  bool waits_;
};

}  // namespace heed::seq2seq::detail
