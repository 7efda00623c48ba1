#include "heed/detail/attention_sublayer.hpp"

#include <algorithm>
#include <numeric>

#include "base/errors.hpp"
#include "base/matrix.hpp"
#include "base/tensors.hpp"
#include "heed/norm.hpp"
#include "heed/rotate.hpp"
#include "nn/idle_rows.hpp"

namespace heed::detail {
namespace {

// Attention refuses starts and lengths that do not fit. Until then they only need to do no harm.
Range sequence_rows(const std::vector<Index>& starts, std::size_t index, Index rows) {
  if (starts.empty()) return {0, rows};
  if (index + 1 >= starts.size()) return {0, 0};
  return {std::clamp<Index>(starts[index], 0, rows), std::clamp<Index>(starts[index + 1], 0, rows)};
}

Index valid_count(const std::vector<Index>& lengths, std::size_t index, Index all) {
  return index < lengths.size() ? larger(0, smaller(lengths[index], all)) : all;
}

void number_rows(std::vector<Index>& positions, Range rows, Index first) {
  for (Index row = rows.begin; row < rows.end; ++row) positions[static_cast<std::size_t>(row)] = first++;
}

Index first_query_position(const Options& options, std::size_t sequence, Index queries, Index keys) {
  constexpr Index kFarthest = Index{1} << 62;
  const QueryOffset& offset = options.query_offset;
  if (offset.is_set && !offset.is_at_end) return std::clamp(offset.value, -kFarthest, kFarthest);
  return valid_count(options.key_lengths, sequence, keys) - valid_count(options.query_lengths, sequence, queries);
}

NormKind kind_of(const LayerShape& shape) {
  return shape.query_key_norm == QueryKeyNorm::kLayer ? NormKind::kLayer : NormKind::kRms;
}

Index heads_in(const LayerShape& shape, const Tensor& x) { return x.shape[3] / *shape.head_width; }

// Each row has a position, or there are none in a layer that does not rotate.
struct TokenPositions {
  std::vector<Index> queries, keys;
};

TokenPositions positions_in_call(const LayerShape& shape, const Options& options, Index queries, Index keys) {
  if (!shape.rotary) return {};
  TokenPositions positions{std::vector<Index>(static_cast<std::size_t>(queries)),
                           std::vector<Index>(static_cast<std::size_t>(keys))};
  const std::vector<Index>& key_starts = options.key_starts.empty() ? options.query_starts : options.key_starts;
  for (std::size_t i = 0; i == 0 || i + 1 < options.query_starts.size(); ++i) {
    const Range rows = sequence_rows(options.query_starts, i, queries);
    const Range key_rows = sequence_rows(key_starts, i, keys);
    const bool has_offset = options.query_offset.is_set;
    require(has_offset || rows.size() == key_rows.size() || rows.empty() || key_rows.empty(), "with ", rows.size(),
            " queries and ", key_rows.size(), " keys, rotary positions need a query_offset: 0 puts the first query on ",
            "the first key, at_end the last on the last");
    number_rows(positions.queries, rows,
                has_offset ? first_query_position(options, i, rows.size(), key_rows.size()) : 0);
    number_rows(positions.keys, key_rows, 0);
  }
  return positions;
}

std::vector<Index> query_positions(const LayerShape& shape, const Options& options, Index queries,
                                   const std::vector<const CacheStore*>& caches, const std::vector<Index>& starts) {
  if (!shape.rotary) return {};
  std::vector<Index> positions(static_cast<std::size_t>(queries));
  for (std::size_t i = 0; i < caches.size(); ++i) {
    const Range rows = sequence_rows(starts, i, queries);
    number_rows(positions, rows, first_query_position(options, i, rows.size(), caches[i]->size()));
  }
  return positions;
}

void prepare_heads(const LayerShape& shape, const Tensor& x, const HeadNorm& norm, const std::vector<Index>& positions,
                   const Executor& executor) {
  if (shape.query_key_norm != QueryKeyNorm::kNone) {
    normalise(kind_of(shape), x, x, norm.weight, norm.bias, {{}, shape.norm_epsilon, heads_in(shape, x), executor});
  }
  if (shape.rotary) rotate(x, x, positions, {{}, heads_in(shape, x), *shape.rotary, executor}, false);
}

// `d` turns from the gradient of the result into that of x. Without a norm, x is not read.
void prepare_heads_backward(const LayerShape& shape, const Tensor& d, const HeadNorm& d_norm, const Tensor& x,
                            const HeadNorm& norm, const std::vector<Index>& positions, const Executor& executor) {
  if (shape.rotary) rotate(d, d, positions, {{}, heads_in(shape, d), *shape.rotary, executor}, true);
  if (shape.query_key_norm == QueryKeyNorm::kNone) return;
  check_matrix_shape("the saved input of the norm", x, d.shape[2], d.shape[3]);
  ScratchMemory copy;
  const Matrix cleaned = without_idle_nan(matrix_of(x), matrix_of(d), copy);
  normalise_backward(kind_of(shape), d, d_norm.weight, d_norm.bias, d, as_tensor(cleaned), norm.weight,
                     {{}, shape.norm_epsilon, heads_in(shape, d), executor});
}

Tensor rows_between(const Tensor& matrix, Index begin, Index end) {
  return as_tensor(matrix_of(matrix).row_block({begin, end}));
}

}  // namespace

void attend_projected(const LayerShape& shape, const Projected& x, const Options& options, const Outputs& outputs) {
  const TokenPositions at = positions_in_call(shape, options, x.queries.shape[2], x.keys.shape[2]);
  prepare_heads(shape, x.queries, x.query_norm, at.queries, options.executor);
  prepare_heads(shape, x.keys, x.key_norm, at.keys, options.executor);
  attend({x.queries, x.keys, x.values}, with_heads(shape, options), outputs);
}

void differentiate_projected(const LayerShape& shape, const Projected& x, const Inputs& raw, const Options& options,
                             const Outputs& state, const Tensor& d_output, const ProjectedGradients& to) {
  const GradientOutputs& d = to.projections;
  differentiate(d_output, {x.queries, x.keys, x.values}, with_heads(shape, options), state, d, SavedFor::kTheseKeys);
  const TokenPositions at = positions_in_call(shape, options, x.queries.shape[2], x.keys.shape[2]);
  prepare_heads_backward(shape, d.queries, to.query_norm, raw.queries, x.query_norm, at.queries, options.executor);
  prepare_heads_backward(shape, d.keys, to.key_norm, raw.keys, x.key_norm, at.keys, options.executor);
}

void attend_projected(const LayerShape& shape, const Projected& x, const CacheStore& cache, const Options& options,
                      const Tensor& output) {
  prepare_heads(shape, x.queries, x.query_norm, query_positions(shape, options, x.queries.shape[2], {&cache}, {}),
                options.executor);
  cache.attend(x.queries, with_heads(shape, options), output);
}

void attend_projected(const LayerShape& shape, const Projected& x, const std::vector<const CacheStore*>& caches,
                      const Options& options, const Tensor& output) {
  const auto count = static_cast<Index>(caches.size());
  const std::vector<Index> starts = starts_in_caches(options, count, x.queries.shape[2]);
  prepare_heads(shape, x.queries, x.query_norm, query_positions(shape, options, x.queries.shape[2], caches, starts),
                options.executor);
  const auto at = [](const void* list, Index i) { return static_cast<const CacheStore* const*>(list)[i]; };
  attend_caches({caches.data(), count, at}, x.queries, with_heads(shape, options), output);
}

std::vector<Index> starts_in_caches(const Options& options, Index caches, Index rows) {
  std::vector<Index> starts = options.query_starts;
  if (starts.empty()) {
    require(rows == caches, "there are ", rows, " tokens for ", caches, " caches: give one for each, or query_starts");
    starts.resize(static_cast<std::size_t>(caches + 1));
    std::iota(starts.begin(), starts.end(), 0);
  }
  require(static_cast<Index>(starts.size()) == caches + 1, "query_starts has ", starts.size(), " entries, but ", caches,
          " caches need ", caches + 1);
  require(starts.front() == 0 && starts.back() == rows && std::is_sorted(starts.begin(), starts.end()),
          "query_starts must rise from 0 to the ", rows, " rows");
  return starts;
}

StagedTokens::StagedTokens(std::vector<CacheStore*> caches, std::vector<Index> starts)
    : caches_(std::move(caches)), starts_(std::move(starts)) {
  std::vector<CacheStore*> sorted = caches_;
  std::sort(sorted.begin(), sorted.end(), std::less<>());
  require(std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end(),
          "a cache is in the list twice; to continue it in two ways, copy it");
}

StagedTokens::~StagedTokens() {
  for (CacheStore* cache : caches_) cache->abandon();
}

void StagedTokens::stage(const LayerShape& shape, const Projected& x, const Executor& executor) {
  require(x.keys.shape[2] == x.values.shape[2], "there are ", x.keys.shape[2], " keys and ", x.values.shape[2],
          " values, but each key needs one value");
  std::vector<Index> positions(static_cast<std::size_t>(shape.rotary ? starts_.back() : 0));
  for (std::size_t i = 0; shape.rotary && i < caches_.size(); ++i) {
    number_rows(positions, {starts_[i], starts_[i + 1]}, caches_[i]->size());
  }
  prepare_heads(shape, x.keys, x.key_norm, positions, executor);
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    caches_[i]->stage(rows_between(x.keys, starts_[i], starts_[i + 1]),
                      rows_between(x.values, starts_[i], starts_[i + 1]));
  }
}

void StagedTokens::commit() {
  for (CacheStore* cache : caches_) cache->commit();
}

}  // namespace heed::detail
