#include "seq2seq/beam_search.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

#include "seq2seq/require.hpp"

namespace heed::seq2seq::detail {

BeamSearch::BeamSearch(const Network<float>& network, const DecodingOptions& options)
    : network_(network), options_(options), encoder_(network, {}), decoder_(network, {}) {
  options_.alignment = options.alignment && network.architecture.score != Score::kNone;
}

std::vector<std::vector<Path>> BeamSearch::run(const std::vector<const Ids*>& sources) {
  const Index width = options_.beam;
  const Index rows = std::ssize(sources) * width;
  const Encoding<float>& encoding = encoder_.forward(sources, {});
  decoder_.start(encoding, encoder_.lengths(), rows);
  for (Index row = 0; row < rows; ++row) {
    copy(decoder_.previous().middle_rows(row, 1), decoder_.initial().middle_rows(row / width, 1));
  }
  fed_.assign(static_cast<std::size_t>(rows), kBoundary);
  log_sums_.resize(fed_.size());
  logits_.resize(rows, network_.output.outputs());
  probabilities_.resize(rows, logits_.columns);

  std::vector<Beam> beams(sources.size(), Beam{{Path{}}, {}});
  for (Index first = 0, end = std::ssize(beams); first < end;) {  // the sources outside are done
    const Step step{first * width, first, end - first, width};
    decoder_.feed(fed_, {});
    decoder_.advance(step);
    decoder_.emit(step.rows(logits_), step.first_row, {});
    operations<float>().softmax(step.rows(probabilities_), step.rows(logits_), 1, nullptr, &log_sums_[step.first_row]);
    for (Index source = first; source < end; ++source) extend(beams[source], source);
    while (first < end && beams[first].open.empty()) ++first;
    while (first < end && beams[end - 1].open.empty()) --end;
  }

  std::vector<std::vector<Path>> found;
  found.reserve(beams.size());
  for (Beam& beam : beams) found.push_back(std::move(beam.ended));
  return found;
}

void BeamSearch::rank_continuations(const Beam& beam, Index source) {
  candidates_.clear();
  Index row = source * options_.beam;
  for (const Path& path : beam.open) {
    require(std::isfinite(log_sums_[row]), "the model's weights are too large: its scores overflow");
    for (Index token = 0; token < logits_.columns; ++token) {
      candidates_.push_back({path.log_probability + (logits_.row(row)[token] - log_sums_[row]), row, token});
    }
    ++row;
  }
  const Index kept = std::min(options_.beam, std::ssize(candidates_));
  std::ranges::partial_sort(candidates_, candidates_.begin() + kept, std::less(),
                            [](const Candidate& c) { return std::tuple(-c.log_probability, c.row, c.token); });
  candidates_.resize(static_cast<std::size_t>(kept));
}

void BeamSearch::extend(Beam& beam, Index source) {
  rank_continuations(beam, source);
  const Index first_row = source * options_.beam;
  std::vector<Path> open;
  for (const Candidate& candidate : candidates_) {
    Path path = beam.open[candidate.row - first_row];
    path.log_probability = candidate.log_probability;
    if (candidate.token == kBoundary || std::ssize(path.tokens) == kMaxTokens) {
      path.cut = candidate.token != kBoundary;
      const auto same_tokens = [&](const Path& other) { return other.tokens == path.tokens; };
      if (!path.cut || std::ranges::none_of(beam.ended, same_tokens)) beam.ended.push_back(std::move(path));
      continue;
    }
    path.tokens.push_back(candidate.token);
    if (options_.alignment) {
      const float* const weights = decoder_.weights().row(candidate.row);
      path.alignment.emplace_back(weights, weights + encoder_.lengths()[source]);
    }
    const Index row = first_row + std::ssize(open);
    copy(decoder_.previous().middle_rows(row, 1), decoder_.state().middle_rows(candidate.row, 1));
    fed_[row] = candidate.token;
    open.push_back(std::move(path));
  }

  std::ranges::stable_sort(beam.ended, std::greater(), &Path::log_probability);
  if (std::ssize(beam.ended) >= options_.best) {
    beam.ended.resize(static_cast<std::size_t>(options_.best));
    if (!open.empty() && open.front().log_probability <= beam.ended.back().log_probability) open.clear();
  }
  beam.open = std::move(open);
}

}  // namespace heed::seq2seq::detail
