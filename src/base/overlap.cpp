// Whether strided tensors share memory. The answer is exact for blocks and head slices of one array, and otherwise errs
// towards "they may".
#include <cstdint>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/matrix.hpp"
#include "base/tensors.hpp"

namespace heed::detail {
namespace {

Index step_in_bytes(const Tensor& tensor, int axis) { return std::abs(tensor.strides[axis]) * bytes_of(tensor.type); }

// From a tensor's lowest address to past its highest.
HEED_INLINE Range extent_of(const Tensor& tensor) {
  Index low = 0, high = 1;
  for (int axis = 0; axis < 4; ++axis) {
    const Index reach = (tensor.shape[axis] - 1) * tensor.strides[axis];
    (reach < 0 ? low : high) += reach;
  }
  const auto origin = static_cast<Index>(reinterpret_cast<std::uintptr_t>(tensor.data));
  return {origin + low * bytes_of(tensor.type), origin + high * bytes_of(tensor.type)};
}

// The same, leaving out the axes that step by a multiple of `period` bytes.
Range addresses(const Tensor& tensor, Index period) {
  Range range = extent_of(tensor);
  for (int axis = 0; axis < 4; ++axis) {
    if (step_in_bytes(tensor, axis) % period == 0) range.end -= (tensor.shape[axis] - 1) * step_in_bytes(tensor, axis);
  }
  return range;
}

// Column blocks of a row-major matrix interleave, but lie apart modulo the length of a row.
bool apart_modulo(const Tensor& a, const Tensor& b, Index period) {
  if (period == 0) return false;
  const Range first = addresses(a, period);
  const Range second = addresses(b, period);
  const Index gap = ((second.begin - first.begin) % period + period) % period;
  return first.size() <= gap && gap + second.size() <= period;
}

// For tensors whose extents meet.
bool may_overlap(const Tensor& a, const Tensor& b) {
  for (int axis = 0; axis < 4; ++axis) {
    if (apart_modulo(a, b, step_in_bytes(a, axis)) || apart_modulo(a, b, step_in_bytes(b, axis))) return false;
  }
  return true;
}

// Each axis must step over everything that the finer axes reach.
bool may_overlap_itself(const Tensor& tensor) {
  for (int axis = 0; axis < 4; ++axis) {
    if (tensor.shape[axis] == 1) continue;
    const Index step = std::abs(tensor.strides[axis]);
    Index reach = 0;
    for (int other = 0; other < 4; ++other) {
      const Index finer = std::abs(tensor.strides[other]);
      if (other != axis && finer <= step) reach += finer * (tensor.shape[other] - 1);
    }
    if (step <= reach) return true;
  }
  return false;
}

HEED_INLINE bool has_elements(const Tensor& tensor) { return given(tensor) && element_count(tensor) > 0; }

void check_pair(const Named& output, const Named& other) {
  if (!may_overlap(output.tensor, other.tensor)) return;
  refuse(output.name, " (", shape_text(output.tensor), ") shares memory with ", other.name, " (",
         shape_text(other.tensor), ")");
}

}  // namespace

void check_disjoint(std::initializer_list<Named> outputs, std::initializer_list<Named> inputs) {
  for (const Named* output = outputs.begin(); output != outputs.end(); ++output) {
    if (!has_elements(output->tensor)) continue;
    if (may_overlap_itself(output->tensor)) {
      refuse("the strides of ", output->name, " (", shape_text(output->tensor), ") make its elements share memory");
    }
    const Range extent = extent_of(output->tensor);
    const auto meets = [extent](const Tensor& other) {
      return has_elements(other) && !extent.within(extent_of(other)).empty();
    };
    for (const Named* earlier = outputs.begin(); earlier != output; ++earlier) {
      if (meets(earlier->tensor)) check_pair(*output, *earlier);
    }
    for (const Named& input : inputs) {
      if (meets(input.tensor)) check_pair(*output, input);
    }
  }
}

}  // namespace heed::detail
