// What models do when memory runs out.
#include <doctest/doctest.h>

#include "checkpoint.hpp"
#include "heed/transformer.hpp"
#include "support/allocations.hpp"

namespace heed::test {

TEST_CASE("wherever memory runs out in loading a model, std::bad_alloc is thrown") {
  const Scratch folder;
  tiny_llama(R"({"num_hidden_layers": 1})").save(folder, "F32", 2);
  folder.write("generation_config.json", R"({"eos_token_id": [1, [2]], "eos_token_id": [1, 2]})");
  const std::filesystem::path path = folder / "";
  CHECK(fail_each_allocation([&] { transformer::Model(path, {.weights = WeightFormat::kInt8}); }, [] {}) > 100);
}

TEST_CASE("an assignment of sequences that runs out of memory throws, and changes nothing") {
  const Scratch folder;
  tiny_llama().save(folder);
  const transformer::Model model(folder / "");
  struct Request {
    transformer::Sequence sequence;
  } a{model.start()}, b{model.start()};
  model.feed(a.sequence, {3, 1, 4});
  model.feed(b.sequence, {1});
  CHECK(fail_each_allocation([&] { b = a; }, [&] { CHECK(b.sequence.size() == 1); }) > 0);
  CHECK(b.sequence.size() == 3);
}

}  // namespace heed::test
