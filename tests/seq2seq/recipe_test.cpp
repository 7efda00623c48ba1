// The settings that are recommended for some pairs.
#include <doctest/doctest.h>

#include "support.hpp"

using namespace heed::seq2seq;

namespace {

std::vector<Pair> with_spaced_sources(std::vector<Pair> pairs) {
  for (Pair& pair : pairs) pair.source = join_tokens(split_text(pair.source, Split::kChars), Split::kWords);
  return pairs;
}

}  // namespace

TEST_CASE("hard monotonic attention is recommended only where the sides run in step") {
  for (const int count : {100, 5000}) {
    CHECK(recommend(test::spellings(count, 1, 9)).architecture.network == NetworkKind::kMonotonic);
    std::vector<Pair> pairs = test::reversals(count, 1, 9);
    CHECK(recommend(pairs).architecture.network == NetworkKind::kRecurrent);
    for (Pair& pair : pairs) {  // the halves change places
      pair.target = pair.source.substr(pair.source.size() / 2) + pair.source.substr(0, pair.source.size() / 2);
    }
    CHECK(recommend(pairs).architecture.network == NetworkKind::kRecurrent);
  }
}

TEST_CASE("nor is it recommended where training would refuse one long pair") {
  std::vector<Pair> pairs;
  for (int i = 0; i < 4200; ++i) pairs.push_back({"s" + std::to_string(i), "t" + std::to_string(i)});
  const Choices words{Split::kWords, Split::kWords};
  CHECK(recommend(pairs, words).architecture.network == NetworkKind::kMonotonic);
  const std::string longest = join_tokens(std::vector<std::string>(kMaxTokens, "x"), Split::kWords);
  pairs.push_back({longest, longest});
  CHECK(recommend(pairs, words).architecture.network == NetworkKind::kRecurrent);
}

TEST_CASE("a side is split into characters where its words would be new") {
  std::vector<Pair> pairs = test::spellings(500, 1);
  const Architecture dictionary = recommend(pairs).architecture;
  CHECK((dictionary.source == Split::kChars && dictionary.target == Split::kWords));
  CHECK(dictionary.normalisation == Normalisation::kNfd);
  CHECK(recommend(with_spaced_sources(pairs)).architecture.source == Split::kWords);

  for (Pair& pair : pairs) std::swap(pair.source, pair.target);
  const Architecture speller = recommend(pairs).architecture;
  CHECK((speller.source == Split::kWords && speller.target == Split::kChars));
  for (Pair& pair : pairs) pair.target = pair.target.size() % 2 == 0 ? "even" : "odd";
  CHECK(recommend(pairs).architecture.target == Split::kWords);
}

TEST_CASE("one text that is too long for characters is refused by its line") {
  std::vector<Pair> pairs = test::spellings(500, 1);
  pairs.push_back({std::string(257, 'a'), "A", 501});
  CHECK_REFUSED(recommend(pairs), "line 501: the text has 257 tokens");
  for (Pair& pair : pairs) std::swap(pair.source, pair.target);
  CHECK_REFUSED(recommend(pairs), "line 501: the text has 257 tokens");
  for (Pair& pair : pairs) pair.target += std::string(300, 'x');
  CHECK(recommend(pairs).architecture.target == Split::kWords);
}

TEST_CASE("the caller's choices stand, and more pairs get fewer epochs and less dropout") {
  const Recipe few = recommend(test::spellings(500, 1, 12)), many = recommend(test::spellings(50'000, 1, 12));
  CHECK((few.training.epochs > many.training.epochs && few.training.dropout > many.training.dropout));
  CHECK((few.training.patience > 0 && few.architecture.ensemble > many.architecture.ensemble));

  const Recipe chosen =
      recommend(test::spellings(500, 1), {Split::kWords, Split::kChars, NetworkKind::kTransformer, 7});
  CHECK((chosen.architecture.source == Split::kWords && chosen.architecture.target == Split::kChars));
  CHECK(chosen.architecture.network == NetworkKind::kTransformer);
  CHECK((chosen.training.epochs == 7 && chosen.training.patience == 0 && chosen.training.validate_every == 1));

  CHECK_REFUSED(recommend({}), "no pairs");
  CHECK_REFUSED(recommend({{"a", "\xFF", 4}}), "line 4");
}
