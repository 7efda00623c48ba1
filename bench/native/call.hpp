// What Python hands to a contender. harness/native.py mirrors these structs field by field.
#pragma once

#include <array>
#include <cstdint>

namespace bench {

enum class Element : std::int64_t { kFloat, kDouble, kHalf, kBfloat16, kBool, kInt64 };

// [batch, heads, tokens, features], with strides in elements. A tensor that is not given has no data.
struct Tensor {
  void* data;
  Element element;
  std::array<std::int64_t, 4> shape;
  std::array<std::int64_t, 4> strides;

  explicit operator bool() const { return data != nullptr; }
  [[nodiscard]] std::int64_t heads() const { return shape[1]; }
  [[nodiscard]] std::int64_t tokens() const { return shape[2]; }
  [[nodiscard]] std::int64_t features() const { return shape[3]; }

  template <typename Scalar>
  [[nodiscard]] Scalar* head(std::int64_t index) const {
    return static_cast<Scalar*>(data) + index * strides[1];
  }
};

struct Call {
  Tensor queries, keys, values, output;
  Tensor mask, bias;
  Tensor key_lengths, query_lengths, query_starts, alibi_slopes, sinks;  // lists, along the last axis
  Tensor output_gradient, query_gradient, key_gradient, value_gradient, bias_gradient, sink_gradient;
  double scale;  // NaN: the default
  double softcap;
  double dropout;
  std::int64_t causal;
  std::int64_t at_end;
  std::int64_t window_left, window_right;  // negative: unbounded
  std::int64_t threads;
  Tensor key_starts;
  double padding_score;  // unless 0, a score function gives it to the last quarter of the queries
  std::int64_t fast;
  std::int64_t int8;  // a cache stores the float keys and values so
};

}  // namespace bench
