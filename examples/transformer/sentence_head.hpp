// From a text's hidden states to its embedding, as a folder's sentence-transformers files say. Without them: the mean.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "heed/transformer.hpp"

namespace heed::examples {

struct SentenceHead {
  using States = Eigen::Ref<const transformer::Model::Matrix>;  // tokens × width

  SentenceHead(const std::filesystem::path& folder, Index width);
  Eigen::VectorXf embedding(const States& states) const;

  std::string prompt;  // goes before every text
  bool lower_case = false;
  std::optional<Index> max_tokens;
  std::vector<std::string> poolings{"mean"};  // side by side
  std::vector<std::function<Eigen::VectorXf(const Eigen::VectorXf&)>> layers;
};

}  // namespace heed::examples
