#include "seq2seq/evaluation.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/parallel_for.hpp"
#include "seq2seq/library.hpp"
#include "seq2seq/pairs.hpp"

namespace heed::seq2seq {
namespace {

constexpr Index kSourcesForWorker = 4096;

// One form for both sides of a comparison, whichever the model and the file use.
detail::TokenTexts composed_tokens(std::string_view text, Split how) {
  return detail::tokens_of(detail::composed(text), how);
}

Index edit_distance(const detail::TokenTexts& a, const detail::TokenTexts& b) {
  std::vector<Index> row(b.size() + 1);  // from the part of a seen so far to each prefix of b
  std::iota(row.begin(), row.end(), 0);
  for (const std::string& token : a) {
    Index diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const Index substituted = diagonal + (token == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({substituted, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

void add(Errors& total, const Errors& part) {
  total.sources += part.sources;
  total.wrong_sources += part.wrong_sources;
  total.reference_tokens += part.reference_tokens;
  total.edits += part.edits;
}

double share(Index part, Index whole) {
  const detail::DefaultFloatModes modes;
  // Volatile, or the compiler may divide before the modes are set, or after they are restored.
  const volatile auto dividend = static_cast<double>(part);
  const volatile double quotient = whole == 0 ? 0 : dividend / static_cast<double>(whole);
  return quotient;
}

}  // namespace

double Errors::word_error() const { return share(wrong_sources, sources); }
double Errors::token_error() const { return share(edits, reference_tokens); }

Errors detail::errors_of(const TokenTexts& predicted, const std::vector<TokenTexts>& references) {
  Errors closest;
  for (const TokenTexts& reference : references) {
    const Index edits = edit_distance(predicted, reference);
    if (closest.sources == 0 || edits < closest.edits) closest = {1, edits > 0 ? 1 : 0, std::ssize(reference), edits};
  }
  return closest;
}

Evaluation evaluate(const Model& model, const std::vector<Pair>& pairs, const DecodingOptions& options) {
  detail::require(!pairs.empty(), "there are no pairs to evaluate");
  const Architecture& architecture = model.architecture();
  std::vector<std::string> keys;
  keys.reserve(pairs.size());
  for (const Pair& pair : pairs) {
    detail::split_pair(pair, architecture);  // so that a bad pair is refused before the work starts
    keys.push_back(detail::composed(detail::tidy(pair.source)));
  }
  std::vector<std::size_t> order(pairs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::less(), [&](std::size_t i) -> const std::string& { return keys[i]; });

  // TokenTexts and predictions take ten times the memory of their text, so only some thousands exist at once.
  const Index sources_at_once = kSourcesForWorker * detail::workers_for(options.executor, std::ssize(pairs));
  Evaluation evaluation;
  for (auto next = order.begin(); next != order.end();) {
    std::vector<std::string> sources;
    std::vector<std::span<const std::size_t>> groups;
    while (next != order.end() && std::ssize(sources) < sources_at_once) {
      const auto end = std::find_if(next, order.end(), [&](std::size_t i) { return keys[i] != keys[*next]; });
      sources.push_back(pairs[*next].source);  // as written, for a model that does not normalise
      groups.emplace_back(next, end);
      next = end;
    }
    const std::vector<Prediction> predictions = model.predict_all(sources, options);
    for (std::size_t i = 0; i < groups.size(); ++i) {
      std::vector<detail::TokenTexts> references;
      for (const std::size_t pair : groups[i]) {
        references.push_back(composed_tokens(detail::tidy(pairs[pair].target), architecture.target));
      }
      const std::string text = predictions[i].hypotheses.empty() ? "" : predictions[i].hypotheses.front().text;
      const Errors errors = detail::errors_of(composed_tokens(text, architecture.target), references);
      add(evaluation.overall, errors);
      add(evaluation.by_source_length[std::ssize(detail::tokens_of(keys[groups[i][0]], architecture.source))], errors);
      for (const std::string& warning : predictions[i].warnings) ++evaluation.warnings[warning];
    }
  }
  return evaluation;
}

Errors detail::errors_on_sample(const Model& model, const std::vector<Pair>& pairs, const Executor& executor) {
  constexpr Index kSample = 2000;
  const std::vector<Pair> sample =
      std::ssize(pairs) > kSample ? validation_pairs(pairs, share(kSample, std::ssize(pairs))) : pairs;
  return evaluate(model, sample.empty() ? pairs : sample, {.executor = executor, .unknown = Unknown::kSkip}).overall;
}

bool detail::shows_no_learning(const Errors& errors) {
  return errors.word_error() >= 0.95 && errors.token_error() >= 0.5;
}

bool learned_nothing(const Model& model, const std::vector<Pair>& pairs, const Executor& executor) {
  return detail::shows_no_learning(detail::errors_on_sample(model, pairs, executor));
}

}  // namespace heed::seq2seq
