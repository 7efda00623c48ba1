// The layers when memory runs out.
#include <doctest/doctest.h>

#include <heed/multi_head_attention.hpp>

#include "support/allocations.hpp"

TEST_CASE("layer: whichever allocation fails in decoding, no cache changes") {
  using Rows = heed::MultiHeadAttention<float>::Matrix;
  const heed::MultiHeadAttention<float> layer({.width = 8, .heads = 2, .rotary = heed::Rotary{}});
  const Rows x = Rows::Random(200, 8);
  heed::CacheShape shape = layer.cache_shape();
  shape.window = 10;
  heed::KvCache<std::int8_t> cache(shape);
  layer.decode(cache, x.topRows(100));
  heed::KvCache<std::int8_t> fork = cache;
  const std::array caches{&cache, &fork};
  const heed::Options options{.query_starts = {0, 130, 200}};
  const Rows keys = cache.keys();

  long failures = 0;
  for (bool done = false; !done;) {
    heed::test::allocations_until_failure = failures;
    try {
      layer.decode_all(caches, x, options);
      done = true;
    } catch (const std::bad_alloc&) {
      ++failures;
      REQUIRE((cache.size() == 100 && fork.size() == 100 && cache.keys() == keys && fork.keys() == keys));
    }
    heed::test::allocations_until_failure = -1;
  }
  CHECK((failures > 5 && cache.size() == 230 && fork.size() == 170));
}
