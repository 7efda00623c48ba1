// The compiled parts of MultiHeadAttention, other than its projections.
#pragma once

#include <vector>

#include "heed/detail/cache_store.hpp"
#include "heed/detail/export.hpp"
#include "heed/detail/tensor.hpp"
#include "heed/layer_shape.hpp"

namespace heed::detail {

// The same shape with every size set.
HEED_API LayerShape checked(const LayerShape& shape);

// The options with the layer's head counts, which they must not contradict.
HEED_API Options with_heads(const LayerShape& shape, Options options);

// Glorot's uniform distribution, the same for one seed and stream on every platform.
HEED_API void draw_weights(const Tensor& weight, Index seed, int stream);

// ---- Between a projection and attention: the norm of each head, then its rotation

// The position of each row. They are empty for a layer without rotary positions.
struct TokenPositions {
  std::vector<Index> queries, keys;
};

// A key's position is its number in its sequence, and a query's is the one that the options give it among the keys.
HEED_API TokenPositions positions_in_call(const LayerShape& shape, const Options& options, Index queries, Index keys);
HEED_API std::vector<Index> query_positions(const LayerShape& shape, const Options& options, Index queries,
                                            const std::vector<Index>& cache_sizes, const std::vector<Index>& starts);

struct HeadNorm {
  Tensor weight, bias;  // rows, which may be empty
};

// In place, on projected queries or keys.
HEED_API void prepare_heads(const LayerShape& shape, const Tensor& x, const HeadNorm& norm,
                            const std::vector<Index>& positions, const Executor& executor);

// `d` turns from the gradient of the result into that of x. Without a norm, x is not read.
HEED_API void prepare_heads_backward(const LayerShape& shape, const Tensor& d, const HeadNorm& d_norm, const Tensor& x,
                                     const HeadNorm& norm, const std::vector<Index>& positions,
                                     const Executor& executor);

// ---- Decoding

HEED_API void check_cache_fits(const LayerShape& shape, const CacheShape& cache);

// The first row of each cache's tokens, then the number of rows: options.query_starts, or one row for each.
HEED_API std::vector<Index> starts_in_caches(const Options& options, Index caches, Index rows);

// An append to some caches that is taken back, unless it is committed.
class StagedTokens {
 public:
  // Cache i gets the rows from starts[i] to starts[i + 1].
  HEED_API StagedTokens(std::vector<CacheStore*> caches, std::vector<Index> starts);
  StagedTokens(const StagedTokens&) = delete;
  StagedTokens& operator=(const StagedTokens&) = delete;
  HEED_API ~StagedTokens();

  HEED_API std::vector<Index> positions(const LayerShape& shape) const;  // of the new keys, before they are staged
  HEED_API void stage(const Tensor& keys, const Tensor& values);
  HEED_API void commit();

 private:
  std::vector<CacheStore*> caches_;
  std::vector<Index> starts_;
};

}  // namespace heed::detail
