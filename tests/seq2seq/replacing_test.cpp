// Training onto the path of an earlier model.
#include <doctest/doctest.h>

#include "support.hpp"

using namespace heed::seq2seq;

namespace {

struct EarlierModel {
  EarlierModel() { std::filesystem::copy(test::version_1_model(), path); }

  bool is_kept() const { return test::bytes_of(path) == test::bytes_of(test::version_1_model()); }
  std::string outcome(const std::string& words, const TrainingOptions& options) const {
    return test::said<std::runtime_error>(words, [&] { train(pairs, test::tiny(), options, path); });
  }

  test::Folder folder;
  std::filesystem::path path = folder / "model";
  std::vector<Pair> pairs = test::reversals(600, 1, 4);
};

}  // namespace

TEST_CASE_FIXTURE(EarlierModel, "an earlier model stays until the new one is finished, interrupted or not") {
  TrainingOptions options{.epochs = 12, .batch = 16, .rate = 0.02};
  REQUIRE(train(pairs, test::tiny(), options, folder / "alone"));
  options.on_progress = [&](const Progress& progress) {
    CHECK(is_kept());
    return progress.step != 3 && progress.step != 100;
  };
  CHECK(!train(pairs, test::tiny(), options, path));
  CHECK(!train(pairs, test::tiny(), options, path));
  CHECK(train(pairs, test::tiny(), options, path));
  CHECK((test::bytes_of(path) == test::bytes_of(folder / "alone") && folder.files() == 2));
}

TEST_CASE_FIXTURE(EarlierModel, "a far worse model is saved beside the earlier one, unless it is to replace it") {
  TrainingOptions options{.epochs = 1, .rate = 1e-5};
  CHECK(outcome("model.new; `replace = true`", options) == "model.new; `replace = true`");
  CHECK((is_kept() && folder.files() == 2));
  const std::string first = test::bytes_of(folder / "model.new");
  options.seed = 2;
  CHECK(outcome("and the earlier one's", options) == "and the earlier one's");
  CHECK((is_kept() && test::bytes_of(folder / "model.new.1") == first));
  options.replace = true;
  CHECK(train(pairs, test::tiny(), options, path));
  CHECK((test::bytes_of(path) == test::bytes_of(folder / "model.new") && folder.files() == 3));
  CHECK(learned_nothing(Model::load(path), pairs));
}

TEST_CASE_FIXTURE(EarlierModel, "a model that learned nothing does not replace one of another task") {
  SUBCASE("with other tokens") {
    for (Pair& pair : pairs) pair.target = "X Y Z " + pair.target;
  }
  SUBCASE("with the same tokens") {
    for (Pair& pair : pairs) pair.target = pair.target + ' ' + pair.target + ' ' + pair.target;
  }
  CHECK(outcome("nothing was learned", {.epochs = 1, .rate = 1e-5}) == "nothing was learned");
  CHECK(is_kept());
}

TEST_CASE_FIXTURE(EarlierModel, "a file that is no model is not replaced by a worse one either") {
  std::ofstream(folder / "model.new") << "notes";
  CHECK_REFUSED(train(pairs, test::tiny(), {}, path), "replaces no file but a model");
  CHECK(test::bytes_of(folder / "model.new") == "notes");
}
