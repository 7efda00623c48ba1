// What the library allocates, seen through a replaced operator new.
#include <atomic>
#include <cstdlib>
#include <new>

#include "heed/attention.hpp"
#include "support/checks.hpp"
#include "support/eigen.hpp"

namespace {

std::atomic<std::size_t> allocations{0}, bytes_allocated{0};
std::atomic<long> allocations_until_failure{-1};

void* allocate(std::size_t size, std::size_t alignment) {
  ++allocations;
  bytes_allocated += size;
  void* memory =
      allocations_until_failure-- == 0 ? nullptr : std::aligned_alloc(alignment, (size / alignment + 1) * alignment);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

}  // namespace

void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new[](std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }

namespace heed::test {

TEST_CASE("a decoding step allocates nothing once capacity is reserved") {
  ThreadPool pool(2);
  for (const std::optional<Index> window : {std::optional<Index>{}, {20}}) {
    for (const Index kv_heads : {1, 8}) {
      Random random(1);
      const auto q = normal_matrix<RowMatrixXf>(1, 32 * 128, random),
                 kv = normal_matrix<RowMatrixXf>(1, kv_heads * 128, random);
      RowMatrixXf output(1, q.cols());
      KvCache<Eigen::half> cache({.kv_heads = kv_heads, .key_width = 128, .window = window});
      cache.reserve(window ? *window + 1 : 4200);
      const Options options{.causal = true, .executor = &pool, .alibi_slopes = alibi_slopes(32)};
      const std::size_t before = allocations;
      for (Index token = 0; token < 4200; ++token) {
        cache.append(kv, kv);
        if (token < 3 || token % 2099 == 0) cache.attend_into(output, q, options);
      }
      CHECK(allocations - before == 0);
    }
  }
}

TEST_CASE("a decoding step allocates nothing with the widest heads that the manual promises") {
  const Eigen::MatrixXd q = Eigen::MatrixXd::Ones(1, 8 * 512), kv = Eigen::MatrixXd::Ones(100, 512);
  Eigen::MatrixXd output(1, q.cols());
  KvCache<double> cache({.key_width = 512});
  cache.append(kv, kv);
  const Options options{.bias = Eigen::MatrixXd::Zero(1, 100)};
  const std::size_t before = allocations;
  cache.attend_into(output, q, options);
  CHECK(allocations - before == 0);
}

TEST_CASE("appending allocates a logarithmic number of times") {
  const Eigen::MatrixXf token = Eigen::MatrixXf::Ones(1, 4);
  KvCache cache({.key_width = 4});
  const std::size_t before = allocations;
  for (int i = 0; i < 4096; ++i) cache.append(token, token);
  CHECK(allocations - before <= 13);
}

TEST_CASE("working memory does not grow with n × m") {
  const auto bytes_for = [](Index tokens) {
    const Eigen::MatrixXf x = Eigen::MatrixXf::Ones(tokens, 4);
    const std::size_t before = bytes_allocated;
    attention_backward(x, x, x, x, attention_state(x, x, x, {.causal = true}), {.causal = true});
    return bytes_allocated - before;
  };
  CHECK(bytes_for(4000) < 4000 * 4000 / 4);
}

TEST_CASE("a failed allocation leaves caches and pools usable") {
  Random random(2);
  const Eigen::MatrixXf x = normal_matrix(200, 64, random), wanted = attention(x, x, x);
  long failures = 0;
  for (bool failed = true; failed; ++failures) {
    KvCache cache({.key_width = 64});
    cache.append(x.topRows(50), x.topRows(50));
    ThreadPool pool(2);
    failed = false;
    allocations_until_failure = failures;
    try {
      const ThreadPool another(3);
      cache.append(x.bottomRows(150), x.bottomRows(150));
      cache = KvCache(cache);
      cache.attend(x, {.executor = &pool});
    } catch (const std::bad_alloc&) {
      failed = true;
    }
    allocations_until_failure = -1;
    if (cache.size() == 50) cache.append(x.bottomRows(150), x.bottomRows(150));
    CHECK(cache.attend(x, {.executor = &pool}) == wanted);
  }
  CHECK(failures > 4);
}

}  // namespace heed::test
