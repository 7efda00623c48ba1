// A MultiHeadAttention's sizes, and the compiled functions that set a layer up.
#pragma once

#include <optional>

#include "heed/detail/export.hpp"
#include "heed/detail/tensor.hpp"
#include "heed/options.hpp"

namespace heed {

struct LayerShape {
  detail::NameTheFields name_the_fields = {};

  Index width = 0;  // columns of the query input and of the output
  Index heads = 1;
  std::optional<Index> kv_heads = {};           // as `heads` if unset
  std::optional<Index> head_width = {};         // width / heads if unset
  std::optional<Index> key_input_width = {};    // as `width` if unset
  std::optional<Index> value_input_width = {};  // as key_input_width if unset
  bool biases = true;                           // whether the projections have them
};

namespace detail {

// The same shape with every field set.
HEED_API LayerShape checked(const LayerShape& shape);

// The options with the layer's head counts, which they must not contradict.
HEED_API Options with_heads(const LayerShape& shape, Options options);

// Glorot's uniform distribution, the same for one seed and stream on every platform.
HEED_API void draw_weights(const Tensor& weight, Index seed, int stream);

}  // namespace detail
}  // namespace heed
