#include <doctest/doctest.h>

#include "support.hpp"
#include "support/allocations.hpp"

using namespace heed::seq2seq;
using heed::Index;

TEST_CASE("wherever memory runs out in loading a model, std::bad_alloc is thrown") {
  const std::filesystem::path path = HEED_TEST_DATA "/version-2-recurrent.safetensors";
  CHECK(heed::test::fail_each_allocation([&] { Model::load(path); }, [] {}) > 100);
}

TEST_CASE("memory that runs out in training's tasks reaches the caller under the user's own executor") {
  struct {
    static Index concurrency() { return 2; }
    static void run(Index count, const heed::Executor::Task& task) noexcept {
      heed::test::allocations_until_failure = 0;
      for (Index i = 0; i < count; ++i) task(i);
      heed::test::allocations_until_failure = -1;
    }
  } starved;
  const test::Folder folder;
  CHECK_THROWS_AS(train(test::reversals(20, 1), test::tiny(), {.executor = &starved}, folder / "model"),
                  std::bad_alloc);
}
