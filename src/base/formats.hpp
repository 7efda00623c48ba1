// The table of storage formats, one number at a time. kernels/formats/ loads and stores them by the register.
#pragma once

#include "base/index.hpp"
#include "heed/detail/tensor.hpp"

namespace heed::detail {

struct Format {
  const char* name;
  Index bytes;
  Type arithmetic;  // what the kernels compute in; Type::other if they cannot read the format
  long double (*read)(const void* place);
  void (*write)(void* place, long double value);
};

extern const Format kFormats[];  // in the order of Type

HEED_INLINE const Format& format_of(Type type) { return kFormats[static_cast<int>(type)]; }
HEED_INLINE Index bytes_of(Type type) { return format_of(type).bytes; }
HEED_INLINE const char* name_of(Type type) { return format_of(type).name; }

}  // namespace heed::detail
