#pragma once

#include <string>

#include "heed/detail/export.hpp"

namespace heed::detail {

// Throws std::invalid_argument, with "heed: " and the cause as its message. Every refusal ends here.
[[noreturn]] HEED_API void refuse_because(const std::string& cause);

}  // namespace heed::detail
