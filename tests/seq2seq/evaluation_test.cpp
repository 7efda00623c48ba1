// evaluate() across Unicode forms, and on more sources than it predicts at once.
#include "seq2seq/evaluation.hpp"

#include <doctest/doctest.h>

#include "support.hpp"

using namespace heed::seq2seq;

TEST_CASE("sources and references count alike in either Unicode form") {
  for (const Split split : {Split::kChars, Split::kWords}) {
    for (const std::string learned : {"\u00E9", "e\u0301"}) {
      const test::Folder folder;
      Architecture architecture = test::tiny();
      architecture.target = split;
      train({{"a", learned}}, architecture, {.epochs = 30, .rate = 0.05}, folder / "model");
      const Model model = Model::load(folder / "model");
      for (const char* reference : {"\u00E9", "e\u0301"}) {
        const Errors errors = evaluate(model, {{"a", reference}}).overall;
        CHECK((errors.wrong_sources == 0 && errors.reference_tokens == 1));
      }
      const Evaluation both = evaluate(model, {{"a\u00F1", "x"}, {"an\u0303", learned}}, {.unknown = Unknown::kSkip});
      CHECK((both.overall.sources == 1 && both.by_source_length.at(2).wrong_sources == 0));
    }
  }
}

TEST_CASE("many sources are scored as one prediction of them all is") {
  const Model model = Model::load(test::version_1_model());
  std::vector<Pair> pairs = test::reversals(11000, 3, 9);
  std::map<std::string, std::vector<detail::TokenTexts>> references;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (i % 3 == 0) pairs[i].target += " A";
    references[pairs[i].source].push_back(split_text(pairs[i].target, Split::kWords));
  }
  std::vector<std::string> sources;
  for (const auto& entry : references) sources.push_back(entry.first);
  REQUIRE(sources.size() > 4096);
  const std::vector<Prediction> predictions = model.predict_all(sources);
  heed::Index edits = 0;
  heed::Index tokens = 0;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Errors errors = detail::errors_of(predictions[i].hypotheses[0].tokens, references[sources[i]]);
    edits += errors.edits;
    tokens += errors.reference_tokens;
  }
  const Errors found = evaluate(model, pairs).overall;
  CHECK(found.sources == std::ssize(sources));
  CHECK(found.edits == edits);
  CHECK(found.reference_tokens == tokens);
}
