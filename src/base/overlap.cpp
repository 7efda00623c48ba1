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

// The addresses of a tensor, leaving out the axes that step by a multiple of `period` bytes (0: none).
Range addresses(const Tensor& tensor, Index period) {
  const auto origin = static_cast<Index>(reinterpret_cast<std::uintptr_t>(tensor.data));
  Range range{origin, origin + bytes_of(tensor.type)};
  for (int axis = 0; axis < 4; ++axis) {
    const Index reach = (tensor.shape[axis] - 1) * step_in_bytes(tensor, axis);
    if (tensor.strides[axis] < 0) {
      range.begin -= reach;
      range.end -= reach;
    }
    if (period == 0 || step_in_bytes(tensor, axis) % period != 0) range.end += reach;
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

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (element_count(b) == 0 || addresses(a, 0).within(addresses(b, 0)).empty()) return false;
  for (int axis = 0; axis < 4; ++axis) {
    if (apart_modulo(a, b, step_in_bytes(a, axis)) || apart_modulo(a, b, step_in_bytes(b, axis))) return false;
  }
  return true;
}

// Each axis must step over everything that the finer axes reach.
bool may_overlap_itself(const Tensor& tensor) {
  for (int axis = 0; axis < 4; ++axis) {
    const Index step = std::abs(tensor.strides[axis]);
    Index reach = 0;
    for (int other = 0; other < 4; ++other) {
      const Index finer = std::abs(tensor.strides[other]);
      if (other != axis && finer <= step) reach += finer * (tensor.shape[other] - 1);
    }
    if (tensor.shape[axis] > 1 && step <= reach) return true;
  }
  return false;
}

void check_pair(const Named& output, const Named& other) {
  if (!may_overlap(output.tensor, other.tensor)) return;
  refuse(output.name, " (", shape_text(output.tensor), ") shares memory with ", other.name, " (",
         shape_text(other.tensor), ")");
}

}  // namespace

void check_disjoint(std::initializer_list<Named> outputs, std::initializer_list<Named> inputs) {
  for (const Named* output = outputs.begin(); output != outputs.end(); ++output) {
    if (element_count(output->tensor) == 0) continue;
    if (may_overlap_itself(output->tensor)) {
      refuse("the strides of ", output->name, " (", shape_text(output->tensor), ") make its elements share memory");
    }
    for (const Named* earlier = outputs.begin(); earlier != output; ++earlier) check_pair(*output, *earlier);
    for (const Named& input : inputs) check_pair(*output, input);
  }
}

}  // namespace heed::detail
