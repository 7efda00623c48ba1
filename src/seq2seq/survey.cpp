#include "seq2seq/survey.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "seq2seq/corpus.hpp"
#include "seq2seq/pairs.hpp"

namespace heed::seq2seq::detail {
namespace {

double ratio(Index part, Index whole) { return static_cast<double>(part) / static_cast<double>(whole); }

// Words will not do where texts are short, and a new pair is likely to hold a new word. That chance is estimated as
// Good and Turing do: by the texts that have a word which no other has. A source counts once, whatever its references.
Split split_for(const std::vector<Pair>& pairs, TokenTexts SplitPair::*side, double most_words) {
  constexpr double kMostNovelty = 0.1;
  std::unordered_set<std::string> sources;
  std::vector<std::string> texts;
  std::unordered_map<std::string, Index> counts;
  Index words = 0, too_long = 0;
  for (const Pair& pair : pairs) {
    const SplitPair tokens = split_pair(pair, {});
    const std::string text = join_tokens(tokens.*side, Split::kWords);
    if (std::ssize(tokens_of(text, Split::kChars)) > kMaxTokens) {
      ++too_long;
      continue;
    }
    if (!sources.insert(composed(tidy(pair.source))).second) continue;
    texts.push_back(composed(text));
    for (const std::string& word : tokens_of(texts.back(), Split::kWords)) ++counts[word];
    words += std::ssize(tokens.*side);
  }
  // A few texts that are too long for characters decide nothing, and the corpus then refuses them by their line.
  if (2 * too_long >= std::ssize(pairs)) return Split::kWords;
  const Index novel = std::ranges::count_if(texts, [&](const std::string& text) {
    return std::ranges::any_of(tokens_of(text, Split::kWords),
                               [&](const std::string& word) { return counts[word] == 1; });
  });
  const bool by_chars = ratio(words, std::ssize(texts)) <= most_words && ratio(novel, std::ssize(texts)) > kMostNovelty;
  return by_chars ? Split::kChars : Split::kWords;
}

// IBM's second alignment model, over relative positions: how far, on average, a target token's place in the target lies
// from that of its source token in the source. It is 0.01 to 0.08 for spelling and sound, and 1/3 where order tells
// nothing.
double mean_displacement(const std::vector<Example>& examples, Index source_tokens) {
  constexpr Index kRounds = 8, kBins = 10;
  std::unordered_map<Index, double> translation;  // P(target token | source token)
  std::vector<double> distortion(kBins, 1);       // the weight of a displacement
  double mean = 0;
  for (Index round = 0; round < kRounds; ++round) {
    std::unordered_map<Index, double> counts;
    std::vector<double> totals(source_tokens), taken(kBins, 1e-3), offered(kBins, 1e-3), shares;
    double displacements = 0, tokens = 0;
    for (const auto& [source, target] : examples) {
      for (Index t = 0; t < std::ssize(target); ++t, ++tokens) {
        const auto key = [&, token = target[t], &from = source](Index j) { return token * source_tokens + from[j]; };
        const auto displacement = [&, n = std::ssize(target), m = std::ssize(source)](Index j) {
          return std::abs(ratio(2 * t + 1, 2 * n) - ratio(2 * j + 1, 2 * m));
        };
        const auto bin = [&](Index j) { return static_cast<Index>(displacement(j) * kBins); };
        shares.clear();
        for (Index j = 0; j < std::ssize(source); ++j)
          shares.push_back(round == 0 ? 1 : translation[key(j)] * distortion[bin(j)]);
        const double sum = std::reduce(shares.begin(), shares.end());
        for (Index j = 0; j < std::ssize(source); ++j) {
          const double share = shares[j] / sum;
          counts[key(j)] += share;
          totals[source[j]] += share;
          taken[bin(j)] += share;
          offered[bin(j)] += ratio(1, std::ssize(source));
          displacements += share * displacement(j);
        }
      }
    }
    for (auto& [key, count] : counts) count /= totals[key % source_tokens];
    translation = std::move(counts);
    for (Index i = 0; i < kBins; ++i) distortion[i] = taken[i] / offered[i];
    mean = displacements / tokens;
  }
  return mean;
}

// Evenly spread over the file, and few enough that their alignment takes a moment.
std::vector<Example> sample_of(const std::vector<Example>& examples) {
  constexpr Index kMostCells = 200'000;
  Index cells = 0;
  for (const Example& example : examples) cells += std::ssize(example.source) * std::ssize(example.target);
  std::vector<Example> sample;
  for (Index i = 0; i < std::ssize(examples); i += divide_up(cells, kMostCells)) sample.push_back(examples[i]);
  return sample;
}

}  // namespace

Survey survey(const std::vector<Pair>& pairs, const Choices& choices) {
  constexpr double kMostSourceWords = 4;    // as in a dictionary of phrases, or of a language that spaces its syllables
  constexpr double kMostTargetWords = 1.5;  // more are phones, or the like
  constexpr double kMostDisplacement = 0.12;
  require(!pairs.empty(), "there are no pairs to train on");
  Survey found;
  found.source = choices.source ? *choices.source : split_for(pairs, &SplitPair::source, kMostSourceWords);
  found.target = choices.target ? *choices.target : split_for(pairs, &SplitPair::target, kMostTargetWords);

  const Corpus corpus(
      pairs, {.source = found.source, .target = found.target, .normalisation = normalisation_for(found.source)},
      {.validation = 0});
  found.pairs = std::ssize(pairs);
  for (const Example& example : corpus.examples) {
    found.most_cells = larger(found.most_cells, example.lattice_cells());
    found.source_length += ratio(std::ssize(example.source), found.pairs);
    found.target_length += ratio(std::ssize(example.target), found.pairs);
  }
  found.source_tokens = corpus.model->source.size();
  found.target_tokens = corpus.model->target.size();
  const double displacement = mean_displacement(sample_of(corpus.examples), found.source_tokens);
  found.in_step = displacement < kMostDisplacement;
  return found;
}

}  // namespace heed::seq2seq::detail
