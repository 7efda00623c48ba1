#include "attention/heads.hpp"

#include <algorithm>
#include <cmath>

#include "base/tensors.hpp"
#include "kernels/elementwise/dropout.hpp"

namespace heed::detail {
namespace {

// Offsets and windows may be any 64-bit integers. A sum beyond every sequence's length is as good as infinite.
constexpr Index kFar = Index{1} << 61;

Index clamped_sum(Index a, Index b) {
  if (b > 0 ? a > PTRDIFF_MAX - b : a < PTRDIFF_MIN - b) return b > 0 ? kFar : -kFar;
  return std::clamp(a + b, -kFar, kFar);
}

std::uint32_t dropout_seed(std::uint32_t seed, const Options& options, Index sequence, Index head) {
  if (options.dropout == 0) return 0;
  const Index given = options.dropout_seed;
  for (const Index part : {given, given >> 32, sequence, head}) {
    seed = scramble(seed + static_cast<std::uint32_t>(part));
  }
  return seed;
}

struct Cutter {
  const Sequence& sequence;
  Index head, kv_head;

  Cutter(const Problem& problem, const Sequence& of, Index index)
      : sequence(of), head(index), kv_head(problem.group == 1 ? index : index / problem.group) {}

  HEED_INLINE Matrix by_query(const Tensor& t) const {
    return given(t) ? matrix_of(t, sequence.batch, head).row_block(sequence.queries) : Matrix{};
  }
  HEED_INLINE Matrix by_key(const Tensor& t) const {
    return matrix_of(t, sequence.batch, kv_head).row_block(sequence.keys);
  }
  HEED_INLINE Matrix by_pair(const Tensor& t) const {
    return given(t) ? matrix_of(t, sequence.batch, head).block(sequence.queries, sequence.keys) : Matrix{};
  }
};

}  // namespace

Index offset_of(const Problem& problem, const Sequence& sequence) {
  const QueryOffset& asked = problem.options->query_offset;
  const bool at_end = asked.is_at_end || (!asked.is_set && problem.cache.is_cache);
  return at_end ? sequence.keys.size() - sequence.queries.size() : asked.value;
}

PositionRule positions_of(const Problem& problem, const Sequence& sequence) {
  const Options& options = *problem.options;
  const Index offset = offset_of(problem, sequence);
  const Index left = options.window_left.value_or(problem.cache.window);
  const Index right = options.causal ? 0 : options.window_right.value_or(-1);
  const Index highest = right < 0 ? kFar : clamped_sum(offset, right);
  return {{0, sequence.keys.size()},
          left < 0 ? -kFar : clamped_sum(offset, -left),
          highest,
          options.global_keys.value_or(problem.cache.global_keys),
          options.causal ? highest : kFar,
          static_cast<double>(offset)};
}

Head head_of(const Problem& problem, const Sequence& sequence, Index index) {
  const Options& options = *problem.options;
  const Cutter cut(problem, sequence, index);
  return {
      &problem.scoring,
      sequence.index,
      index,
      positions_of(problem, sequence),
      problem.cache.is_cache
          ? KeySource{{}, {}, &problem.cache.pages_of(sequence.index), sequence.batch * problem.kv_heads + cut.kv_head}
          : KeySource{cut.by_key(problem.keys), cut.by_key(problem.values), nullptr, 0},
      cut.by_query(problem.queries),
      cut.by_pair(problem.mask),
      cut.by_pair(problem.bias),
      cut.by_query(problem.outputs.output),
      cut.by_query(problem.outputs.maximum),
      cut.by_query(problem.outputs.sum),
      cut.by_pair(problem.outputs.weights),
      options.alibi_slopes.empty() ? 0 : options.alibi_slopes[static_cast<std::size_t>(index)],
      options.sinks.empty() ? -HUGE_VAL : options.sinks[static_cast<std::size_t>(index)],
      dropout_seed(0x243f6a88U, options, sequence.index, index),
      dropout_seed(0xb7e15162U, options, sequence.index, index),
      static_cast<std::uint32_t>(options.dropout * 0x1p32)};
}

HeadGradients head_gradients_of(const Problem& problem, const GradientTensors& all, const Sequence& sequence,
                                Index index) {
  const Cutter cut(problem, sequence, index);
  return {cut.by_query(all.d_output), cut.by_query(all.queries),    cut.by_key(all.keys),    cut.by_key(all.values),
          cut.by_pair(all.bias),      cut.by_query(all.sink_terms), cut.by_query(all.shares)};
}

}  // namespace heed::detail
