// A prepared piece of work. The timing loop runs here, so that no figure includes a call from Python.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>

#define BENCH_EXPORT extern "C" __attribute__((visibility("default")))

namespace bench {

struct Job {
  std::function<void()> run;
  std::function<void()> publish = [] {};  // untimed: copies results that `run` keeps in objects of its own
};

void report_error(const char* message);

// No exception may cross into Python: it becomes a zero result and a message for `bench_error`.
template <typename Function>
auto guarded(const Function& function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::exception& error) {
    report_error(error.what());
    return {};
  }
}

}  // namespace bench
