// The share of the processors that Linux's control groups allow this process, as in a container.
#pragma once

#include <optional>
#include <string>

#include "base/index.hpp"

namespace heed::detail {

// In CPUs, rounded up: the tightest quota of the process's group and of those above it, in cgroup v1 or v2.
// `root` comes before every path.
std::optional<Index> cpu_quota(const std::string& root = "");

}  // namespace heed::detail
