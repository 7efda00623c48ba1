#include <algorithm>
#include <deque>
#include <functional>
#include <new>
#include <optional>

#include "heed/seq2seq.hpp"
#include "io/files.hpp"
#include "seq2seq/checkpoint.hpp"
#include "seq2seq/learner.hpp"
#include "seq2seq/model_place.hpp"
#include "seq2seq/networks/lattice.hpp"
#include "seq2seq/settings.hpp"

namespace heed::seq2seq {
namespace detail {
namespace {

void check_lattices(const Corpus& corpus) {
  if (corpus.model->architecture.network != NetworkKind::kMonotonic) return;
  for (const Example& pair : corpus.examples) {
    require(pair.lattice_cells() * corpus.model->target.size() <= kMostLatticeScores,
            "the monotonic network cannot hold a pair of ", pair.source.size(), " and ", pair.target.size(),
            " tokens with a target vocabulary of ", corpus.model->target.size() - 1, "; use another network");
  }
}

class OutOfMemory final : public std::bad_alloc {
 public:
  OutOfMemory(const ModelData& model, Index batch)
      : cause_(joined(kErrorPrefix, "there is not enough memory to train ", model.parameter_count(),
                      " parameters, with vocabularies of ", model.source.size() - 1, " and ", model.target.size() - 1,
                      " tokens, in batches of ", batch, "; use smaller sizes or batches, or split into characters")) {}
  const char* what() const noexcept override { return cause_.c_str(); }

 private:
  std::string cause_;
};

// An ensemble's networks take each step together, so they are validated and saved as one.
class Training {
 public:
  Training(const Corpus& corpus, const TrainingOptions& options, const Checkpoint& checkpoint, const ModelPlace& place)
      : corpus_(corpus),
        options_(options),
        checkpoint_(checkpoint),
        place_(place),
        per_epoch_(divide_up(std::ssize(corpus.examples), options.batch)),
        steps_(options.epochs * per_epoch_) {
    // The threads share out the networks or, if those are fewer, the work of each.
    const Index members = corpus.model->architecture.ensemble;
    if (members >= options.executor.concurrency()) among_learners_ = options.executor;
    for (Index member = 0; member < members; ++member) {
      learners_.emplace_back(corpus, member, options,
                             members >= options.executor.concurrency() ? Executor() : options.executor);
      state_.arrays.push_back(learners_.back().arrays());
    }
    if (checkpoint.exists()) {
      checkpoint.restore(state_);
      if (!has_best_model()) state_.best = {};
    } else {
      try_the_disk();
    }
    for (Learner& learner : learners_) learner.repack();
  }

  bool is_done() const { return state_.step >= steps_ || has_stalled(); }

  Progress step() {
    std::vector<std::pair<Index, double>> batches(learners_.size());
    const std::vector<Index> order = longest_first();
    parallel_for(among_learners_, std::ssize(order),
                 [&](Index i) { batches[order[i]] = learners_[order[i]].step(state_.step, steps_); });

    Progress progress;
    progress.epoch = state_.step / per_epoch_ + 1;
    progress.step = ++state_.step;
    progress.steps = steps_;
    progress.pairs = batches.front().first;
    for (const auto& batch : batches) progress.loss += batch.second / static_cast<double>(batches.size());
    progress.epoch_ended = state_.step % per_epoch_ == 0;
    if (is_at_validation()) {
      validate(progress);
      progress.stopped_early = state_.step < steps_ && has_stalled();
      checkpoint_.save(state_);
    }
    return progress;
  }

  void interrupt() const {
    if (!is_at_validation()) checkpoint_.save(state_);
  }

 private:
  // The networks' batches differ in length, and a long one begun last would leave the other threads idle.
  std::vector<Index> longest_first() {
    std::vector<Index> tokens, order;
    for (Learner& learner : learners_) {
      order.push_back(std::ssize(tokens));
      tokens.push_back(learner.tokens_at(state_.step, steps_));
    }
    std::ranges::sort(order, std::greater(), [&](Index i) { return tokens[i]; });
    return order;
  }

  bool is_at_validation() const {
    return state_.step == steps_ ||
           (state_.step % per_epoch_ == 0 && state_.step / per_epoch_ % options_.validate_every == 0);
  }
  bool has_stalled() const {
    return options_.patience > 0 && state_.best.sources > 0 && is_at_validation() &&
           state_.step / per_epoch_ - state_.best_epoch >= options_.patience;
  }

  // Unknown tokens are skipped, or they would leave nothing to choose by where most sources have one.
  Errors validation_errors(const Model& model) const {
    if (corpus_.validation.empty()) return {};
    return evaluate(model, corpus_.validation, {.executor = options_.executor, .unknown = Unknown::kSkip}).overall;
  }

  // The user may have deleted or replaced it meanwhile.
  bool has_best_model() const {
    if (!place_.waits() || state_.best.sources == 0) return false;
    if (place_.of_saved() == place_.of_best()) return true;
    return validation_errors(Model::load(place_.of_saved())).edits == state_.best.edits;
  }

  // With a model in its place, a training must not find out only at its end that it cannot save. Replacing the state
  // takes room for two, beside two models. A quota shows only in writing.
  void try_the_disk() const {
    if (!place_.waits()) return;
    const Index model_bytes = corpus_.model->parameter_count() * Index{sizeof(float)};
    check_room(place_.of_best(), (2 * std::ssize(state_.arrays.front()) + 2) * model_bytes);
    checkpoint_.save(state_);
    checkpoint_.remove();
  }

  // Saves the model unless an earlier one was better. With nothing held out, all tie and the last wins.
  void validate(Progress& progress) {
    parallel_for(among_learners_, std::ssize(learners_), [&](Index i) { learners_[i].publish(); });
    progress.validation = validation_errors(Model(corpus_.model));
    const auto rank = [](const Errors& errors) { return std::pair(errors.word_error(), errors.token_error()); };
    const bool is_first = state_.best.sources == 0;
    if (is_first || rank(progress.validation) < rank(state_.best)) state_.best_epoch = progress.epoch;
    progress.saved = is_first || rank(progress.validation) <= rank(state_.best);
    if (!progress.saved) return;
    write_model(place_.of_best(), *corpus_.model);
    state_.best = progress.validation;
  }

  const Corpus& corpus_;
  const TrainingOptions& options_;
  const Checkpoint& checkpoint_;
  const ModelPlace& place_;
  Index per_epoch_, steps_;
  Executor among_learners_;
  std::deque<Learner> learners_;
  TrainingState state_;
};

// The caller's code runs in the caller's floating-point modes, and its exceptions pass untouched.
template <class Action>
auto in_training(const Corpus& corpus, const TrainingOptions& options, const Action& action) {
  const DefaultFloatModes modes;
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(*corpus.model, options.batch);
  }
}

}  // namespace
}  // namespace detail

bool train(const std::vector<Pair>& pairs, const Architecture& architecture, const TrainingOptions& options,
           const std::filesystem::path& path) {
  std::optional<detail::DefaultFloatModes> modes(std::in_place);
  detail::check(architecture);
  detail::check(options);
  detail::require(!pairs.empty(), "there are no pairs to train on");
  detail::check_writable(path);
  const detail::FileLock lock(path);
  const detail::Checkpoint checkpoint(path, pairs, architecture, options);
  const detail::ModelPlace place(path, checkpoint.exists());
  const detail::Corpus corpus(pairs, checkpoint.architecture(), options, checkpoint.groups_forms());
  detail::check_lattices(corpus);
  modes.reset();

  auto training =
      detail::in_training(corpus, options, [&] { return detail::Training(corpus, options, checkpoint, place); });
  while (!training.is_done()) {
    const Progress progress = detail::in_training(corpus, options, [&] { return training.step(); });
    if (options.on_progress && !options.on_progress(progress) && !training.is_done()) {
      detail::in_training(corpus, options, [&] { training.interrupt(); });
      return false;
    }
  }
  const auto objection = detail::in_training(corpus, options, [&] { return place.settle(pairs, options); });
  checkpoint.remove();
  place.clean_up();
  if (objection) detail::fail(*objection);
  return true;
}

}  // namespace heed::seq2seq
