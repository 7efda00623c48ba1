// Checks on single tensors and on pairs of them. `name` is the argument's name, for the error message.
#pragma once

#include <initializer_list>
#include <string>

#include "base/formats.hpp"

namespace heed::detail {

inline bool given(const Tensor& tensor) { return tensor.form != Form::absent; }
inline Index element_count(const Tensor& t) { return t.shape[0] * t.shape[1] * t.shape[2] * t.shape[3]; }

std::string shape_text(const Tensor& tensor);

// A row-major tensor without gaps.
Tensor dense_tensor(Type type, void* data, const Axes& shape);

// Refuses negative sizes, and elements without a pointer.
void check_usable(const char* name, const Tensor& tensor);

// A matrix's columns cut into `heads` heads. A view is returned as it is.
Tensor split_heads(const char* name, const Tensor& tensor, Index heads);

// The tensor as [batch, heads, tokens, features], which must be `shape`. An absent tensor stays absent.
Tensor with_shape(const char* name, const Tensor& tensor, Type type, const Axes& shape);

struct Named {
  const char* name;
  const Tensor& tensor;
};

// Refuses an output that may share an element with itself, with another output or with an input.
void check_disjoint(std::initializer_list<Named> outputs, std::initializer_list<Named> inputs);

}  // namespace heed::detail
