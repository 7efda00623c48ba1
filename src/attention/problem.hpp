// One checked call. Every tensor is [batch, heads, tokens, features]; the axes that broadcast have stride 0.
#pragma once

#include "base/matrix.hpp"
#include "heed/detail/library.hpp"

namespace heed::detail {

// What happens to the scores of every head.
struct Scoring {
  bool has_scale;
  double scale;  // 1/√d unless has_scale
  double softcap;
  const BlockFunction* function;
  double dropout;
};

struct GradientTensors {
  Tensor d_output, queries, keys, values, bias;
  Tensor sink_terms;  // float64 [batch, heads, n, 1]: each query's share of its sink's gradient
};

// What a KvCache knows and its caller need not repeat.
struct CacheContext {
  bool is_cache = false;
  Index dropped_keys = 0;  // row 0 of the keys and values is this position
  Index window = -1;       // negative: none
};

struct Problem {
  const Options* options;
  CacheContext cache;
  Scoring scoring;
  Tensor queries, keys, values, mask, bias;
  Outputs outputs;            // in the backward pass, the saved state
  GradientTensors gradients;  // in the backward pass

  Index sequences, heads, kv_heads;
  Index key_width, value_width;   // of one head; value_width is 0 without values
  Index key_count;                // positions along the key axis
  Index most_queries, most_keys;  // in any one sequence
  bool is_extreme;                // an option is so large or small that the kernels' arithmetic would misread it
};

// Checks the inputs and options. The result points into `options`.
Problem make_problem(const Inputs& inputs, const Options& options, const CacheContext& cache = {});

// Checks the shapes and types of the outputs, and gives them as [batch, heads, tokens, features].
Outputs shaped_outputs(const Problem& problem, const Outputs& outputs, const char* output_name);

// Axes of size 1 stretched over [batch, heads, n, m].
Tensor broadcast_over_scores(const char* name, const Tensor& tensor, const Problem& problem);

// Where a sequence lies in the tensors.
struct Sequence {
  Index batch;
  Range rows;           // of the queries, padding included
  Range queries, keys;  // the valid ones
};
Sequence sequence_of(const Problem& problem, Index index);

}  // namespace heed::detail
