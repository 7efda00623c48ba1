#pragma once

#include <optional>

#include "heed/options.hpp"

namespace heed {

struct CacheShape {
  detail::NameTheFields name_the_fields = {};

  Index kv_heads = 1;
  Index key_width = 0;                    // of one head
  std::optional<Index> value_width = {};  // of one head; as key_width if unset
  Index batch = 1;
  std::optional<Index> window = {};  // the widest window_left that will be asked for; older tokens are dropped
  Index global_keys = 0;             // the first tokens, which a window neither hides nor drops
};

}  // namespace heed
