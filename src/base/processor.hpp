// What the processor and the operating system can run. Features are not a ladder: each has a bit of its own.
#pragma once

namespace heed::detail {

using Features = unsigned;

enum Feature : Features {
  kAvx2 = 1U << 0,
  kFma = 1U << 1,
  kF16c = 1U << 2,
  kAvxVnni = 1U << 3,
  kAvx512 = 1U << 4,  // F, BW, DQ and VL
  kAvx512Vnni = 1U << 5,
};

Features processor_features();

// Whether prefetch instructions slow this processor down when it reads memory in order: with little arithmetic for each
// byte, and with any amount.
bool streams_best_unaided();
bool is_slowed_by_prefetching();

}  // namespace heed::detail
