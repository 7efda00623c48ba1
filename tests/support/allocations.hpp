// What operator new has done, in a program that is built with allocations.cpp.
#pragma once

#include <atomic>
#include <cstddef>
#include <initializer_list>
#include <new>

namespace heed::test {

inline std::atomic<std::size_t> allocations{0}, bytes_allocated{0}, bytes_in_use{0};
inline std::atomic<long> allocations_until_failure{-1};
inline std::atomic<bool> failures_last{false};  // as under a memory limit: after one allocation fails, all do

// Calls `action` with its first allocation failing, then with its second, and so on until it needs no more. Each of
// those calls must succeed or throw std::bad_alloc, which `after_failure` follows. Returns how many threw.
template <class Action, class AfterFailure>
long fail_each_allocation(const Action& action, const AfterFailure& after_failure) {
  long failures = 0;
  for (long spared = 0, left = -1; left < 0; ++spared) {
    for (const bool lasts : {false, true}) {
      failures_last = lasts;
      allocations_until_failure = spared;
      try {
        action();
        left = allocations_until_failure.exchange(-1);
      } catch (const std::bad_alloc&) {
        allocations_until_failure = left = -1;
        ++failures;
        after_failure();
      }
    }
  }
  failures_last = false;
  return failures;
}

}  // namespace heed::test
