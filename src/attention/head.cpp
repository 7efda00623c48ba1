#include "attention/head.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/elementwise/dropout.hpp"

namespace heed::detail {
namespace {

// Offsets and windows may be any 64-bit integers. A sum beyond every sequence's length is as good as infinite.
constexpr Index kFar = Index{1} << 61;

Index clamped_sum(Index a, Index b) {
  Index sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return b > 0 ? kFar : -kFar;
  return std::clamp(sum, -kFar, kFar);
}

void set_positions(Head& head, const Problem& problem, const Sequence& sequence) {
  const Options& options = *problem.options;
  const QueryOffset& asked = options.query_offset;
  const bool at_end = asked.is_at_end || (!asked.is_set && problem.cache.is_cache);
  const Index offset = at_end ? sequence.keys.size() - sequence.queries.size() : asked.value;
  const Index left = options.window_left.value_or(problem.cache.window);
  const Index right = options.causal ? 0 : options.window_right.value_or(-1);
  head.valid_keys = {0, sequence.keys.size()};
  head.nearest = left < 0 ? -kFar : clamped_sum(offset, -left);
  head.farthest = right < 0 ? kFar : clamped_sum(offset, right);
  head.offset = static_cast<double>(offset);
}

void set_dropout(Head& head, const Options& options) {
  const auto seed_from = [&](std::uint32_t seed) {
    for (const Index part : {options.dropout_seed, options.dropout_seed >> 32, head.sequence, head.index}) {
      seed = scramble(seed + static_cast<std::uint32_t>(part));
    }
    return seed;
  };
  head.query_seed = seed_from(0x243f6a88U);
  head.key_seed = seed_from(0xb7e15162U);
  head.dropped_below = static_cast<std::uint32_t>(options.dropout * 0x1p32);
}

// Cuts one sequence and head out of the tensors.
struct Cutter {
  Sequence sequence;
  Index head, kv_head, dropped_keys;

  Cutter(const Problem& problem, Index sequence_index, Index index)
      : sequence(sequence_of(problem, sequence_index)),
        head(index),
        kv_head(index / (problem.heads / problem.kv_heads)),
        dropped_keys(problem.cache.dropped_keys) {}

  Matrix by_query(const Tensor& t) const { return matrix_of(t, sequence.batch, head).row_block(sequence.queries); }
  Matrix by_key(const Tensor& t) const {
    return matrix_of(t, sequence.batch, kv_head).row_block({sequence.keys.begin, sequence.keys.end - dropped_keys});
  }
  Matrix by_pair(const Tensor& t) const {
    return matrix_of(t, sequence.batch, head).block(sequence.queries, sequence.keys);
  }
};

}  // namespace

Head head_of(const Problem& problem, Index sequence, Index index) {
  const Options& options = *problem.options;
  const Cutter cut(problem, sequence, index);
  Head head{};
  head.scoring = &problem.scoring;
  head.sequence = sequence;
  head.index = index;
  head.queries = cut.by_query(problem.queries);
  head.held_keys = cut.by_key(problem.keys);
  head.held_values = cut.by_key(problem.values);
  head.dropped_keys = problem.cache.dropped_keys;
  head.mask = cut.by_pair(problem.mask);
  head.bias = cut.by_pair(problem.bias);
  head.output = cut.by_query(problem.outputs.output);
  head.maximum = cut.by_query(problem.outputs.maximum);
  head.sum = cut.by_query(problem.outputs.sum);
  head.weights = cut.by_pair(problem.outputs.weights);
  head.slope = options.alibi_slopes.empty() ? 0 : options.alibi_slopes[static_cast<std::size_t>(index)];
  head.sink = options.sinks.empty() ? -HUGE_VAL : options.sinks[static_cast<std::size_t>(index)];
  set_positions(head, problem, cut.sequence);
  if (options.dropout > 0) set_dropout(head, options);
  return head;
}

HeadGradients head_gradients_of(const Problem& problem, Index sequence, Index index) {
  const Cutter cut(problem, sequence, index);
  const GradientTensors& all = problem.gradients;
  return {cut.by_query(all.d_output), cut.by_query(all.queries), cut.by_key(all.keys),
          cut.by_key(all.values),     cut.by_pair(all.bias),     cut.by_query(all.sink_terms)};
}

}  // namespace heed::detail
