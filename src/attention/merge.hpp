#pragma once

#include "base/matrix.hpp"

namespace heed::detail {

// One head's state: n × v, and n × 1 twice in double.
struct StateRows {
  Matrix output, maximum, sum;
};

// Makes `total` the state over its own keys and those of `part`.
void merge(const StateRows& total, const StateRows& part);

}  // namespace heed::detail
