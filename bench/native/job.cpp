#include "job.hpp"

#include <chrono>
#include <string>
#include <utility>

#include "call.hpp"

namespace bench {
namespace {

std::string& pending_error() {
  static std::string message;
  return message;
}

}  // namespace

void report_error(const char* message) { pending_error() = message; }

// The message of the last failure, or an empty one. Reading clears it.
BENCH_EXPORT const char* bench_error() {
  static std::string message;
  message = std::exchange(pending_error(), {});
  return message.c_str();
}

// Seconds that `repeats` runs take together.
BENCH_EXPORT double bench_time(const Job* job, std::int64_t repeats) {
  return guarded([&] {
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t repeat = 0; repeat < repeats; ++repeat) job->run();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  });
}

BENCH_EXPORT int bench_call_bytes() { return sizeof(Call); }

BENCH_EXPORT void bench_publish(const Job* job) { job->publish(); }

BENCH_EXPORT void bench_release(const Job* job) { delete job; }

}  // namespace bench
