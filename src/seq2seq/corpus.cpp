#include "seq2seq/corpus.hpp"

#include <algorithm>
#include <set>

#include "seq2seq/pairs.hpp"

namespace heed::seq2seq::detail {
namespace {

constexpr Index kBatchesPerPool = 100;

// The tokens of a text, as they would be if the text were in another form.
TokenTexts in_form(TokenTexts tokens, Split how, Normalisation form) {
  if (form == Normalisation::kNone) return tokens;
  const std::string given = join_tokens(tokens, how);
  const std::string text = form == Normalisation::kNfc ? composed(given) : decomposed(given);
  return text == given ? tokens : tokens_of(text, how);
}

// Targets are learned as they are written. Only where the two forms are mixed does the commoner replace the other.
Normalisation form_for_targets(const std::vector<Pair>& pairs, const Architecture& architecture) {
  Index only_composed = 0, only_decomposed = 0;
  for (const Pair& pair : pairs) {
    const std::string text = join_tokens(split_pair(pair, architecture).target, architecture.target);
    const bool is_composed = text == composed(text);
    if (is_composed != (text == decomposed(text))) ++(is_composed ? only_composed : only_decomposed);
  }
  if (only_composed == 0 || only_decomposed == 0) return Normalisation::kNone;
  return only_composed >= only_decomposed ? Normalisation::kNfc : Normalisation::kNfd;
}

}  // namespace

TokenTexts source_tokens(std::string_view source, const Architecture& architecture) {
  return in_form(split_text(source, architecture.source), architecture.source, architecture.normalisation);
}

Corpus::Corpus(const std::vector<Pair>& pairs, const Architecture& architecture, const TrainingOptions& options,
               bool groups_forms)
    : validation(options.validation_data) {
  for (const Pair& pair : validation) naming([] { return "validation data"; }, [&] { split_pair(pair, architecture); });
  const std::vector<bool> held = held_out(pairs, validation.empty() ? options.validation : 0, groups_forms);
  const Normalisation target_form =
      architecture.normalisation == Normalisation::kNone ? Normalisation::kNone : form_for_targets(pairs, architecture);
  const auto normalised = [&](const Pair& pair) {
    SplitPair tokens = split_pair(pair, architecture);
    return SplitPair{in_form(std::move(tokens.source), architecture.source, architecture.normalisation),
                     in_form(std::move(tokens.target), architecture.target, target_form)};
  };

  std::set<std::string> source;
  std::set<std::string> target;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const SplitPair tokens = normalised(pairs[i]);
    if (held[i]) {
      validation.push_back(pairs[i]);
    } else {
      source.insert(tokens.source.begin(), tokens.source.end());
      target.insert(tokens.target.begin(), tokens.target.end());
    }
  }
  model = std::make_shared<ModelData>(architecture, Vocabulary(TokenTexts(source.begin(), source.end())),
                                      Vocabulary(TokenTexts(target.begin(), target.end())));

  std::vector<std::string> no_warnings;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (held[i]) continue;
    const SplitPair tokens = normalised(pairs[i]);  // again, as keeping the strings costs more
    examples.push_back({model->source.ids(tokens.source, no_warnings), model->target.ids(tokens.target, no_warnings)});
    if (architecture.direction != Direction::kForward) reversed.push_back(examples.back().reversed());
  }
}

std::vector<Examples> batches_of(const std::vector<Example>& examples, Index size, std::uint64_t seed, Index epoch) {
  Random random(seed, Random::kBatches, epoch);
  Examples all;
  for (const Example& example : examples) all.push_back(&example);
  random.shuffle(all);

  const auto at = [&](Index i) { return all.begin() + std::min(i, std::ssize(all)); };
  const Index pool = kBatchesPerPool * size;
  for (Index i = 0; i < std::ssize(all); i += pool) {
    std::stable_sort(at(i), at(i + pool), [](auto* a, auto* b) { return a->source.size() < b->source.size(); });
  }
  std::vector<Examples> batches;
  for (Index i = 0; i < std::ssize(all); i += size) batches.emplace_back(at(i), at(i + size));
  random.shuffle(batches);
  return batches;
}

}  // namespace heed::seq2seq::detail
