// A model's weights, and its two passes: encoding packed texts, and decoding from caches.
#pragma once

#include <memory>
#include <span>

#include "base/aligned_memory.hpp"
#include "heed/settings.hpp"
#include "heed/transformer.hpp"
#include "nn/block.hpp"
#include "transformer/relative_positions.hpp"

namespace heed::detail {

using TokenIds = transformer::Tokens;

// A row for each token, position or type, in any storage format.
struct EmbeddingTable {
  AlignedMemory memory;
  Matrix rows;
};

struct Stack {
  std::optional<Norm> first_norm, last_norm;
  std::optional<RelativePositions> relative_positions;
  std::vector<Block> blocks;
};

struct LoadedModel {
  transformer::ModelShape shape;
  EmbeddingTable token_table;  // not given if `output` serves for it
  EmbeddingTable position_table, type_table;
  Stack encoder, decoder;  // either may have no blocks
  PackedLinear output;
  Settings config, generation_config;
};

// Checks the settings and every tensor's name, type and shape before it reads any weight.
LoadedModel load_model(const std::filesystem::path& folder, const transformer::LoadOptions& options);

struct SequenceState {
  std::shared_ptr<const LoadedModel> model;
  std::vector<CacheStore> caches;                          // one for each block of the decoder
  std::shared_ptr<const std::vector<CacheStore>> sources;  // the same, for cross-attention

  Index size() const { return caches.front().size(); }
};

// What one caller's passes reuse.
struct PassMemory {
  BlockMemory blocks;
  ScratchMemory states;
  std::vector<float> bias;
};

// Refuses ids outside the vocabulary, and a text that would pass the model's limit after `held` earlier tokens.
void check_tokens(const transformer::ModelShape& shape, const TokenIds& tokens, Index held = 0);

// `states` has a row for each token. `types` may be empty.
void encode(const LoadedModel& model, const Rows& states, std::span<const TokenIds> texts,
            std::span<const TokenIds> types, const Executor& executor);

// An empty sequence for each source. Sources are empty unless the model takes them.
std::vector<SequenceState> start_sequences(const std::shared_ptr<const LoadedModel>& model,
                                           std::span<const TokenIds> sources, const Executor& executor);

// Appends tokens[i] to sequences[i]. `logits` has a row for each token or, with `last_only`, for each sequence.
void decode(const LoadedModel& model, const Rows& logits, std::span<SequenceState* const> sequences,
            std::span<const TokenIds> tokens, bool last_only, const Executor& executor, PassMemory& memory);

}  // namespace heed::detail
