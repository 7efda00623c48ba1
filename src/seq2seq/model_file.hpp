// A model's contents, and their form in a file. docs/seq2seq.md describes the format.
#pragma once

#include <memory>

#include "seq2seq/network.hpp"

namespace heed::seq2seq::detail {

struct ModelData {
  ModelData(const Architecture& architecture, Vocabulary source_vocabulary, Vocabulary target_vocabulary)
      : source(std::move(source_vocabulary)),
        target(std::move(target_vocabulary)),
        network(architecture, source.size(), target.size()) {}

  Vocabulary source;
  Vocabulary target;
  Network<float> network;
};

Metadata metadata_of(const ModelData& model);
void write_model(const std::filesystem::path& path, const ModelData& model);
std::shared_ptr<ModelData> read_model(std::istream& bytes);

}  // namespace heed::seq2seq::detail
