// Pairs as a model reads them: tokens, vocabularies and batches.
#pragma once

#include <memory>
#include <vector>

#include "seq2seq/model_file.hpp"

namespace heed::seq2seq::detail {

// A source's tokens in the model's Unicode form. The limits apply to the text as it is given.
TokenTexts source_tokens(std::string_view source, const Architecture& architecture);

struct Corpus {
  Corpus(const std::vector<Pair>& pairs, const Architecture& architecture, const TrainingOptions& options,
         bool groups_forms = true);

  std::shared_ptr<ModelData> model;  // with the vocabularies of the examples, and no parameters yet
  std::vector<Example> examples;
  std::vector<Example> reversed;  // the same, if a network reads backward
  std::vector<Pair> validation;
};

// Sorting random pools by source length leaves little padding, and still gives each epoch other batches.
std::vector<Examples> batches_of(const std::vector<Example>& examples, Index size, std::uint64_t seed, Index epoch);

}  // namespace heed::seq2seq::detail
