// Attention on plain vectors. This header includes no Eigen header.
#pragma once

#include <vector>

#include "heed/detail/export.hpp"
#include "heed/instruction_set.hpp"
#include "heed/options.hpp"
#include "heed/thread_pool.hpp"

namespace heed {

using Rows = std::vector<std::vector<double>>;

// softmax(Q·Kᵀ/√d)·V.  queries: n × d, keys: m × d, values: m × v.  Returns n × v.
HEED_API Rows attention(const Rows& queries, const Rows& keys, const Rows& values);
HEED_API Rows attention(const Rows& queries, const Rows& keys, const Rows& values, const Options& options);

// softmax(Q·Kᵀ/√d).  Returns n × (heads·m).
HEED_API Rows attention_weights(const Rows& queries, const Rows& keys, const Options& options = {});

}  // namespace heed
