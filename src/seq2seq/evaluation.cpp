#include "seq2seq/evaluation.hpp"

#include <algorithm>
#include <numeric>

#include "seq2seq/library.hpp"
#include "seq2seq/pairs.hpp"

namespace heed::seq2seq {
namespace {

Index edit_distance(const detail::Tokens& a, const detail::Tokens& b) {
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

Errors detail::errors_of(const Tokens& predicted, const std::vector<Tokens>& references) {
  Errors closest;
  for (const Tokens& reference : references) {
    const Index edits = edit_distance(predicted, reference);
    if (closest.sources == 0 || edits < closest.edits) closest = {1, edits > 0 ? 1 : 0, std::ssize(reference), edits};
  }
  return closest;
}

Evaluation evaluate(const Model& model, const std::vector<Pair>& pairs, const DecodingOptions& options) {
  detail::require(!pairs.empty(), "there are no pairs to evaluate");
  std::map<detail::Tokens, std::vector<detail::Tokens>> references;
  for (const Pair& pair : pairs) {
    detail::SplitPair tokens = detail::split_pair(pair, model.architecture());
    references[tokens.source].push_back(std::move(tokens.target));
  }
  std::vector<std::string> sources;
  sources.reserve(references.size());
  for (const auto& entry : references) sources.push_back(join_tokens(entry.first, model.architecture().source));
  const std::vector<Prediction> predictions = model.predict_all(sources, options);

  Evaluation evaluation;
  auto prediction = predictions.begin();
  for (const auto& [source, targets] : references) {
    const Errors errors = detail::errors_of(prediction->hypotheses.front().tokens, targets);
    add(evaluation.overall, errors);
    add(evaluation.by_source_length[std::ssize(source)], errors);
    for (const std::string& warning : prediction->warnings) ++evaluation.warnings[warning];
    ++prediction;
  }
  return evaluation;
}

}  // namespace heed::seq2seq
