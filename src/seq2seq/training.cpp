#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "heed/seq2seq.hpp"
#include "io/files.hpp"
#include "seq2seq/checkpoint.hpp"
#include "seq2seq/library.hpp"
#include "seq2seq/loss.hpp"
#include "seq2seq/model_file.hpp"
#include "seq2seq/pairs.hpp"

namespace heed::seq2seq {
namespace detail {
namespace {

constexpr Index kMaxCount = 1'000'000;  // of epochs, and of pairs in a batch
constexpr Index kBatchesPerPool = 100;

void check_options(const TrainingOptions& options) {
  for (const auto& [name, count] : {std::pair("epochs", options.epochs), {"batch", options.batch}}) {
    require(count >= 1 && count <= kMaxCount, name, " must be in [1, ", kMaxCount, "], but is ", count);
  }
  for (const auto& [name, share] :
       {std::pair("dropout", options.dropout), {"label_smoothing", options.label_smoothing}}) {
    require(share >= 0 && share < 1, name, " must be in [0, 1), but is ", share);
  }
  require(options.rate > 0 && options.rate <= 1, "rate must be in (0, 1], but is ", options.rate);
  require(options.clip > 0, "clip must be positive, but is ", options.clip);
  require(options.weight_decay >= 0 && options.weight_decay * options.rate < 1,
          "weight_decay must be in [0, 1 / rate), but is ", options.weight_decay);
}

struct Corpus {
  std::shared_ptr<ModelData> model;  // with the vocabularies of the examples, and no parameters yet
  std::vector<Example> examples;
  std::vector<Pair> validation;
};

Corpus prepare(const std::vector<Pair>& pairs, const Architecture& architecture, double validation_share) {
  Corpus corpus;
  const std::vector<bool> held = held_out(pairs, validation_share);
  std::set<std::string> source;
  std::set<std::string> target;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const SplitPair tokens = split_pair(pairs[i], architecture);
    if (held[i]) {
      corpus.validation.push_back(pairs[i]);
    } else {
      source.insert(tokens.source.begin(), tokens.source.end());
      target.insert(tokens.target.begin(), tokens.target.end());
    }
  }
  corpus.model = std::make_shared<ModelData>(architecture, Vocabulary(Tokens(source.begin(), source.end())),
                                             Vocabulary(Tokens(target.begin(), target.end())));

  std::vector<std::string> no_warnings;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (held[i]) continue;
    const SplitPair tokens = split_pair(pairs[i], architecture);  // again, as keeping the strings costs more
    corpus.examples.push_back(
        {corpus.model->source.ids(tokens.source, no_warnings), corpus.model->target.ids(tokens.target, no_warnings)});
  }
  return corpus;
}

// Sorting random pools by source length leaves little padding, and still gives each epoch other batches.
std::vector<Batch> batches_of(const std::vector<Example>& examples, const TrainingOptions& options, Index epoch) {
  Random random(options.seed, Random::kBatches, epoch);
  Batch all;
  for (const Example& example : examples) all.push_back(&example);
  random.shuffle(all);

  const auto at = [&](Index i) { return all.begin() + std::min(i, std::ssize(all)); };
  const Index pool = kBatchesPerPool * options.batch;
  for (Index i = 0; i < std::ssize(all); i += pool) {
    std::stable_sort(at(i), at(i + pool), [](auto* a, auto* b) { return a->source.size() < b->source.size(); });
  }
  std::vector<Batch> batches;
  for (Index i = 0; i < std::ssize(all); i += options.batch) batches.emplace_back(at(i), at(i + options.batch));
  random.shuffle(batches);
  return batches;
}

// A slip of the hand must not turn someone's data into a model.
void check_replaceable(const std::filesystem::path& path) {
  check_writable(path);
  if (!std::filesystem::exists(path) || std::filesystem::is_empty(path)) return;
  naming([] { return std::string("training replaces no file but a model"); }, [&] { return Model::load(path); });
}

// Validates, and saves the model unless an earlier one was better. With nothing held out, all tie and the last wins.
void end_epoch(const Corpus& corpus, Executor executor, const std::filesystem::path& path, Errors& best,
               Progress& progress) {
  if (!corpus.validation.empty()) {
    progress.validation = evaluate(Model(corpus.model), corpus.validation, {.executor = executor}).overall;
  }
  const auto rank = [](const Errors& errors) { return std::pair(errors.word_error(), errors.token_error()); };
  progress.saved = best.sources == 0 || rank(progress.validation) <= rank(best) || !std::filesystem::exists(path);
  if (!progress.saved) return;
  write_model(path, *corpus.model);
  best = progress.validation;
}

}  // namespace
}  // namespace detail

bool train(const std::vector<Pair>& pairs, const Architecture& architecture, const TrainingOptions& options,
           const std::filesystem::path& path) {
  std::optional<detail::DefaultFloatModes> modes(std::in_place);
  detail::check(architecture);
  detail::check_options(options);
  detail::require(!pairs.empty(), "there are no pairs to train on");
  detail::check_replaceable(path);
  const detail::Corpus corpus = detail::prepare(pairs, architecture, options.validation);

  detail::Network<float>& network = corpus.model->network;
  detail::Parameters<float>& parameters = network.parameters;
  network.initialise(options.seed);
  parameters.gradients.resize(parameters.values.size());
  detail::TrainingState state{0, {parameters.gradients, parameters.gradients}, {}};
  const detail::Checkpoint checkpoint(path, pairs, detail::metadata_of(*corpus.model), options);
  checkpoint.restore(state, parameters.values);
  network.pack(true, options.executor);

  const Index per_epoch = (std::ssize(corpus.examples) + options.batch - 1) / options.batch;
  const Index steps = options.epochs * per_epoch;
  detail::Loss<float> loss(network, options.label_smoothing, options.executor);
  std::vector<detail::Batch> batches;
  while (state.step < steps) {
    const Index epoch = state.step / per_epoch;
    if (batches.empty() || state.step % per_epoch == 0) batches = detail::batches_of(corpus.examples, options, epoch);
    const detail::Batch& batch = batches[state.step % per_epoch];
    const detail::Dropout dropout{options.dropout, options.seed, state.step};

    Progress progress;
    progress.loss = loss.forward(batch, dropout);
    loss.backward(dropout);
    const double rate = options.rate * detail::one_cycle(state.step, steps);
    state.adam.update(parameters.values.data(), parameters.gradients.data(),
                      {state.step, rate, options.clip, options.weight_decay}, options.executor);
    network.pack(true, options.executor);

    progress.epoch = epoch + 1;
    progress.step = ++state.step;
    progress.steps = steps;
    progress.pairs = std::ssize(batch);
    progress.epoch_ended = state.step % per_epoch == 0;
    if (progress.epoch_ended) detail::end_epoch(corpus, options.executor, path, state.best, progress);
    if (progress.epoch_ended) checkpoint.save(state, parameters.values);
    modes.reset();  // the caller's code runs in the caller's modes
    const bool interrupted = options.on_progress && !options.on_progress(progress);
    modes.emplace();
    if (interrupted && state.step < steps) {
      if (!progress.epoch_ended) checkpoint.save(state, parameters.values);
      return false;
    }
  }
  checkpoint.remove();
  return true;
}

}  // namespace heed::seq2seq
