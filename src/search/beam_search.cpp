#include "search/beam_search.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

#include "base/errors.hpp"
#include "kernels/elementwise/parts.hpp"

namespace heed::detail {
namespace {

struct Candidate {
  double log_probability;
  Continuation step;
};

// The paths of one search.
class Beam {
 public:
  Beam(Index search, const BeamOptions& options) : options_(options), first_row_(search * options.beam) {}

  bool is_open() const { return !open_.empty(); }
  std::vector<SearchPath> take_ended() { return std::move(ended_); }

  // `logits` begins with the search's first row. Returns how each path that is still open came about.
  std::vector<Continuation> extend(const MatrixOf<const float>& logits, const float* log_sums,
                                   std::vector<Candidate>& candidates) {
    rank(logits, log_sums, candidates);
    std::vector<SearchPath> open;
    std::vector<Continuation> steps;
    for (const auto& [log_probability, step] : candidates) {
      SearchPath path = open_[step.row - first_row_];
      path.log_probability = log_probability;
      if (step.token == options_.end_token || std::ssize(path.tokens) == options_.most_tokens) {
        path.cut = step.token != options_.end_token;
        const auto same_tokens = [&](const SearchPath& other) { return other.tokens == path.tokens; };
        if (!path.cut || std::ranges::none_of(ended_, same_tokens)) ended_.push_back(std::move(path));
        continue;
      }
      path.tokens.push_back(step.token);
      path.rows.push_back(step.row);
      open.push_back(std::move(path));
      steps.push_back(step);
    }

    std::ranges::stable_sort(ended_, std::greater(), &SearchPath::log_probability);
    if (std::ssize(ended_) >= options_.best) {
      ended_.resize(options_.best);
      if (!open.empty() && open.front().log_probability <= ended_.back().log_probability) open.clear();
    }
    open_ = std::move(open);
    steps.resize(open_.size());
    return steps;
  }

 private:
  // Leaves the `beam` likeliest continuations, in order.
  void rank(const MatrixOf<const float>& logits, const float* log_sums, std::vector<Candidate>& candidates) const {
    candidates.clear();
    for (Index i = 0; i < std::ssize(open_); ++i) {
      require(std::isfinite(log_sums[i]), "the model's weights are too large: its scores overflow");
      for (Index token = 0; token < logits.cols; ++token) {
        candidates.push_back(
            {open_[i].log_probability + (logits.row(i)[token] - log_sums[i]), {first_row_ + i, token}});
      }
    }
    const Index kept = std::min(options_.beam, std::ssize(candidates));
    std::ranges::partial_sort(candidates, candidates.begin() + kept, std::less(), [](const Candidate& c) {
      return std::tuple(-c.log_probability, c.step.row, c.step.token);
    });
    candidates.resize(kept);
  }

  BeamOptions options_;
  Index first_row_;
  std::vector<SearchPath> open_ = {{}};  // path i is in the search's row i
  std::vector<SearchPath> ended_;
};

}  // namespace

std::vector<std::vector<SearchPath>> beam_search(SearchedModel& model, Index searches, const BeamOptions& options) {
  std::vector<Beam> beams;
  beams.reserve(searches);
  for (Index search = 0; search < searches; ++search) beams.emplace_back(search, options);
  std::vector<float> probabilities;
  std::vector<float> log_sums;
  std::vector<Candidate> candidates;

  for (Range open{0, searches}; !open.empty();) {  // the searches outside have ended
    const MatrixOf<const float> logits = model.next_logits(open);
    probabilities.resize(logits.cols);  // one row, written over and over
    log_sums.resize(logits.rows);
    part_kernels<float>().softmax({probabilities.data(), logits.rows, logits.cols, 0}, logits, 1, log_sums.data());
    for (Index search = open.begin; search < open.end; ++search) {
      if (!beams[search].is_open()) continue;
      const Range rows = Range{0, logits.rows}.piece(search - open.begin, options.beam);
      model.continue_paths(search, beams[search].extend(logits.row_block(rows), &log_sums[rows.begin], candidates));
    }
    while (!open.empty() && !beams[open.begin].is_open()) ++open.begin;
    while (!open.empty() && !beams[open.end - 1].is_open()) --open.end;
  }

  std::vector<std::vector<SearchPath>> found;
  found.reserve(beams.size());
  for (Beam& beam : beams) found.push_back(beam.take_ended());
  return found;
}

}  // namespace heed::detail
