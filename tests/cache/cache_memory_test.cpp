// What caches allocate and keep.
#include "cache/walk.hpp"
#include "heed/attention.hpp"
#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "support/eigen.hpp"

namespace heed::test {

TEST_CASE("a random walk over many caches, with failing allocations") {
  for (std::uint64_t seed = 10; seed < 30; ++seed) {
    CAPTURE(seed);
    walk({.seed = seed,
          .allocations = [] { return allocations.load(); },
          .fail_after = [](long count) { allocations_until_failure = count; }});
  }
}

TEST_CASE("an assignment that runs out of memory throws, and changes nothing") {
  const Eigen::MatrixXf x = Eigen::MatrixXf::Ones(100, 8);
  KvCache a({.key_width = 8}), b({.key_width = 4});
  a.append(x, x);
  b.append(x.topLeftCorner(3, 4), x.topLeftCorner(3, 4));
  CHECK(fail_each_allocation([&] { b = a; }, [&] { CHECK(b.keys() == x.topLeftCorner(3, 4)); }) > 0);
  CHECK(b.keys() == x);
}

TEST_CASE("a fork costs its list of pages, and leaves the original's room alone") {
  const Eigen::MatrixXf x = Eigen::MatrixXf::Ones(6410, 64);
  KvCache prompt({.key_width = 64});
  prompt.reserve(7000);
  prompt.append(x, x);
  const std::size_t before = bytes_allocated;
  const KvCache fork = prompt;
  prompt.append(x.topRows(590), x.topRows(590));
  CHECK(bytes_allocated - before < 3000);
  CHECK(fork.capacity() == 6410);
}

TEST_CASE("a window frees a long prompt, and then needs no more memory") {
  const Eigen::MatrixXf x = Eigen::MatrixXf::Ones(20000, 64);
  const std::size_t before = bytes_in_use, page = 64 * 128 * sizeof(float);
  KvCache cache({.key_width = 64, .window = 10, .global_keys = 4});
  cache.append(x, x);
  for (int i = 0; i < 200; ++i) cache.append(x.row(0), x.row(0));
  CHECK(bytes_in_use - before < 6 * page);
  const std::size_t settled = allocations;
  for (int i = 0; i < 1000; ++i) cache.append(x.row(0), x.row(0));
  CHECK(allocations == settled);
  cache.clear();
  CHECK(bytes_in_use - before < page);
}

TEST_CASE("int8 takes under 55% of half's memory, and decodes in reserved room without allocating") {
  Random random(1);
  const auto x = normal_matrix<RowMatrixXf>(64, 4 * 128, random);
  RowMatrixXf output(1, 4 * 128);
  const std::size_t before = bytes_in_use;
  KvCache<std::int8_t> cache({.kv_heads = 4, .key_width = 128});
  cache.reserve(32768);
  const std::size_t reserved = allocations;
  while (cache.size() < 32768) cache.append(x.middleRows(cache.size() % 64, 16), x.middleRows(cache.size() % 64, 16));
  cache.attend_into(output, x.row(0));
  CHECK(allocations == reserved);
  CHECK(bytes_in_use - before < 32768 * 4 * 256 * 2 / 100 * 55);
}

TEST_CASE("with a workspace, a repeated attend_all allocates nothing") {
  const Eigen::MatrixXf x = Eigen::MatrixXf::Ones(300, 8);
  Eigen::MatrixXf output(2, 8);
  KvCache prompt({.key_width = 8});
  prompt.append(x, x);
  const KvCache fork = prompt;
  const KvCache<>* const caches[] = {&prompt, &fork};
  Workspace workspace;
  attend_all_into(output, caches, x.topRows(2), {.workspace = &workspace});
  const std::size_t before = allocations;
  attend_all_into(output, caches, x.topRows(2), {.workspace = &workspace});
  CHECK(allocations == before);
}

}  // namespace heed::test
