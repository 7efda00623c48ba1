// Jobs for functions that take and return vectors of vectors.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "call.hpp"
#include "job.hpp"

namespace bench {

using Rows = std::vector<std::vector<double>>;

inline Rows to_rows(const Tensor& tensor) {
  Rows rows;
  for (std::int64_t token = 0; token < tensor.tokens(); ++token) {
    const double* row = tensor.head<double>(0) + token * tensor.strides[2];
    rows.emplace_back(row, row + tensor.features());
  }
  return rows;
}

template <typename Attention>
Job* rows_job(const Call& call, Attention attention) {
  auto result = std::make_shared<Rows>();
  return new Job{[=, queries = to_rows(call.queries), keys = to_rows(call.keys), values = to_rows(call.values)] {
                   *result = attention(queries, keys, values);
                 },
                 [result, output = call.output] {
                   auto* next = output.head<double>(0);
                   for (const auto& row : *result) next = std::copy(row.begin(), row.end(), next);
                 }};
}

}  // namespace bench
