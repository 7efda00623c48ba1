// One checked call. Every tensor is [batch, heads, tokens, features]; the axes that broadcast have stride 0.
#pragma once

#include "base/matrix.hpp"
#include "heed/detail/library.hpp"
#include "kernels/attention/head.hpp"

namespace heed::detail {

// What a KvCache knows and its caller need not repeat.
struct CacheContext {
  bool is_cache = false;
  Index window = -1;  // negative: none
  Index global_keys = 0;
  Index count = 0;  // of a list of caches, each of which is one sequence; 0 for a single cache
  const void* caches = nullptr;
  const PageTable& (*table_in)(const void* caches, Index sequence) = nullptr;

  const PageTable& pages_of(Index sequence) const { return table_in(caches, sequence); }
};

struct Problem {
  const Options* options;
  CacheContext cache;
  Scoring scoring;
  Tensor queries, keys, values, mask, bias;
  Outputs outputs;  // in the backward pass, the saved state
  Type arithmetic;  // of the kernels

  Index sequences, heads, kv_heads;
  Index group;                    // heads for each key head
  Index key_width, value_width;   // of one head; value_width is 0 without values
  Index key_count;                // positions along the key axis
  Index most_queries, most_keys;  // in any one sequence
  bool is_uniform;                // all sequences have the same lengths
  double effort;                  // summed over the sequences
  bool is_extreme;                // an option is so large or small that the kernels' arithmetic would misread it
};

// Checks the inputs and options, in the default floating-point modes. The result points into `options`.
Problem make_problem(const Inputs& inputs, const Options& options, const CacheContext& cache = {});

// Checks the shapes and types of the outputs, and gives them as [batch, heads, tokens, features].
Outputs shaped_outputs(const Problem& problem, const Outputs& outputs, const char* output_name);

// Axes of size 1 stretched over [batch, heads, n, m].
Tensor broadcast_over_scores(const char* name, const Tensor& tensor, const Problem& problem);

// Where a sequence lies in the tensors.
struct Sequence {
  Index index, batch;
  Range rows;           // of the queries, padding included
  Range queries, keys;  // the valid ones
};
Sequence sequence_of(const Problem& problem, Index index);

// A measure of one head's time, in pairs of a query and a key. Reading a key costs as much as a few queries.
inline double effort_of(const Sequence& sequence) {
  return static_cast<double>(sequence.queries.size() + 4) * static_cast<double>(sequence.keys.size() + 1);
}
inline double multiply_adds(const Problem& problem) {
  return problem.effort * static_cast<double>(problem.heads * (problem.key_width + problem.value_width));
}

}  // namespace heed::detail
