#include <algorithm>
#include <numeric>

#include "base/errors.hpp"
#include "base/matrix.hpp"
#include "heed/detail/layer_heads.hpp"

namespace heed::detail {
namespace {

Tensor rows_between(Tensor matrix, Index begin, Index end) {
  matrix.data = matrix_of(matrix).at(begin, 0);
  matrix.shape[2] = end - begin;
  return matrix;
}

}  // namespace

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

std::vector<Index> StagedTokens::positions(const LayerShape& shape) const {
  if (!shape.rotary) return {};
  std::vector<Index> positions(static_cast<std::size_t>(starts_.back()));
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    std::iota(positions.begin() + starts_[i], positions.begin() + starts_[i + 1], caches_[i]->size());
  }
  return positions;
}

void StagedTokens::stage(const Tensor& keys, const Tensor& values) {
  require(keys.shape[2] == values.shape[2], "there are ", keys.shape[2], " keys and ", values.shape[2],
          " values, but each key needs one value");
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    caches_[i]->stage(rows_between(keys, starts_[i], starts_[i + 1]), rows_between(values, starts_[i], starts_[i + 1]));
  }
}

void StagedTokens::commit() {
  for (CacheStore* cache : caches_) cache->commit();
}

}  // namespace heed::detail
