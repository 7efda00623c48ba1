#pragma once

#include <string>
#include <string_view>

#include "heed/detail/export.hpp"

namespace heed::detail {

// Throws std::invalid_argument, with "heed: " and the cause as its message. Every refusal ends here.
[[noreturn]] HEED_API void refuse_because(std::string_view cause);

}  // namespace heed::detail
