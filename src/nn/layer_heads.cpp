// Where a layer's tokens stand, and what it does to each head of its queries and keys.
#include "heed/detail/layer_heads.hpp"

#include <algorithm>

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

}  // namespace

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
                                   const std::vector<Index>& cache_sizes, const std::vector<Index>& starts) {
  if (!shape.rotary) return {};
  std::vector<Index> positions(static_cast<std::size_t>(queries));
  for (std::size_t i = 0; i < cache_sizes.size(); ++i) {
    const Range rows = sequence_rows(starts, i, queries);
    number_rows(positions, rows, first_query_position(options, i, rows.size(), cache_sizes[i]));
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

void prepare_heads_backward(const LayerShape& shape, const Tensor& d, const HeadNorm& d_norm, const Tensor& x,
                            const HeadNorm& norm, const std::vector<Index>& positions, const Executor& executor) {
  if (shape.rotary) rotate(d, d, positions, {{}, heads_in(shape, d), *shape.rotary, executor}, true);
  if (shape.query_key_norm == QueryKeyNorm::kNone) return;
  check_matrix_shape("the saved input of the norm", x, d.shape[2], d.shape[3]);
  ScratchMemory copy;
  const Matrix cleaned = without_idle_nan(matrix_of(x), matrix_of(d), copy);
  const Tensor input{
      x.form, x.type, cleaned.data, {1, 1, cleaned.rows, cleaned.cols}, {0, 0, cleaned.row_step, cleaned.col_step}};
  normalise_backward(kind_of(shape), d, d_norm.weight, d_norm.bias, d, input, norm.weight,
                     {{}, shape.norm_epsilon, heads_in(shape, d), executor});
}

}  // namespace heed::detail
