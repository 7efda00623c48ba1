#include "base/parallel_for.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <cfenv>
#include <stdexcept>
#include <thread>
#include <vector>

namespace heed::detail {
namespace {

// A user's executor at its worst: its threads round downward, and an exception on one of them ends the process.
struct BareThreads {
  int concurrency() const { return 3; }
  void run(Index count, const Executor::Task& task) const {
    std::vector<std::thread> threads;
    for (Index i = 0; i < count; ++i) {
      threads.emplace_back([&task, i] {
        std::fesetround(FE_DOWNWARD);
        task(i);
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
};

}  // namespace

TEST_CASE("parallel_for runs each task once, in the default modes, with rising indices on each worker") {
  const BareThreads threads;
  std::vector<Index> last(3, -1);
  std::atomic<Index> sum{0}, wrong{0};
  parallel_for(&threads, 3, 1000, [&](Index index, Index worker) {
    const volatile float one = 1;
    Index& before = last.at(static_cast<std::size_t>(worker));
    wrong += one - 1e-20F != 1 || index <= before;
    before = index;
    sum += index;
  });
  CHECK(sum == 499500);
  CHECK(wrong == 0);
}

TEST_CASE("parallel_for carries a task's exception to its caller") {
  const BareThreads threads;
  const auto task = [](Index index) { index % 7 == 3 ? throw std::range_error("task") : void(); };
  CHECK_THROWS_AS(parallel_for(&threads, 100, task), std::range_error);
  CHECK_THROWS_AS(parallel_for({}, 100, task), std::range_error);
}

}  // namespace heed::detail
