#pragma once

#include "base/index.hpp"

namespace heed::detail::HEED_ISA {

// Where to prefetch while a dense matrix is read once: in the order of memory whatever the order of the arithmetic, a
// fixed distance ahead, and from the matrix's end on in the one that comes next.
class ReadAhead {
 public:
  // The arithmetic may take the bytes of a band in any order.
  static constexpr Index kBandBytes = 8192;

  // `rows` of the other operand share the work of fetching.
  HEED_INLINE ReadAhead(const void* matrix, Index bytes, const void* next, Index rows)
      : at_(static_cast<const char*>(matrix) + kDistance),
        next_(static_cast<const char*>(next)),
        left_(larger(0, bytes - kDistance)),
        share_(divide_up(kOne, rows)) {}

  // Returns the part of `bytes` that falls to so many of the rows.
  HEED_INLINE Index share(Index bytes, Index rows) const { return bytes * rows * share_ / kOne; }

  // Returns the next bytes to fetch.
  HEED_INLINE const char* take(Index bytes) {
    if (left_ <= 0) {
      at_ = next_;
      left_ = Index{1} << 62;
    }
    left_ -= bytes;
    at_ += bytes;
    return at_ - bytes;
  }

 private:
  // More would push what is in use out of the first-level cache.
  static constexpr Index kDistance = 2 * kBandBytes;
  static constexpr Index kOne = 1 << 16;

  const char *at_, *next_;
  Index left_, share_;
};

}  // namespace heed::detail::HEED_ISA
