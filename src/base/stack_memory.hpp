#pragma once

#include <cstddef>

#include "base/compiler.hpp"
#include "base/index.hpp"

namespace heed::detail {

// Calls use(memory) with that many bytes of stack. Never inlined, so that a caller's other branches do not need them.
template <Index Bytes, class Action>
HEED_NOINLINE void with_stack_memory(const Action& use) {
  alignas(kCacheLine) std::byte memory[Bytes];
  use(static_cast<std::byte*>(memory));
}

}  // namespace heed::detail
