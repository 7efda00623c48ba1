#include "seq2seq/learner.hpp"

namespace heed::seq2seq::detail {

Learner::Learner(const Corpus& corpus, Index member, const TrainingOptions& options, Executor executor)
    : examples_(reads_backward(corpus.model->architecture, member) ? corpus.reversed : corpus.examples),
      options_(options),
      executor_(executor),
      seed_(options.seed + static_cast<std::uint64_t>(member)),
      published_(*corpus.model->networks[member]),
      network_(make_network<float>(corpus.model->architecture, corpus.model->token_counts())),
      loss_(network_->loss(options.label_smoothing, executor)) {
  network_->initialise(seed_);
  network_->parameters.precision = options.precision;
  published_.parameters.values = network_->parameters.values;
  for (auto* zeros : {&network_->parameters.gradients, &adam_.mean, &adam_.square}) {
    zeros->resize(network_->parameters.values.size());
  }
}

std::vector<std::vector<float>*> Learner::arrays() {
  std::vector all{&network_->parameters.values, &adam_.mean, &adam_.square};
  if (options_.averaging > 0) all.push_back(&published_.parameters.values);
  return all;
}

const Examples& Learner::batch_at(Index number, Index steps) {
  const Index per_epoch = steps / options_.epochs;
  if (epoch_ != number / per_epoch) {
    epoch_ = number / per_epoch;
    batches_ = batches_of(examples_, options_.batch, seed_, epoch_);
  }
  return batches_[number % per_epoch];
}

Index Learner::tokens_at(Index number, Index steps) {
  Index tokens = 0;
  for (const Example* pair : batch_at(number, steps)) tokens += std::ssize(pair->source) + std::ssize(pair->target);
  return tokens;
}

std::pair<Index, double> Learner::step(Index number, Index steps) {
  const Examples& batch = batch_at(number, steps);
  const double loss = loss_->run(batch, {options_.dropout, seed_, number}, true);

  std::vector<float>& values = network_->parameters.values;
  const double rate = options_.rate * one_cycle(number, steps);
  adam_.update(values.data(), network_->parameters.gradients.data(),
               {number, rate, options_.clip, options_.weight_decay, static_cast<float>(options_.beta2)}, executor_);
  repack();
  if (options_.averaging > 0) {
    const auto pull = static_cast<float>(1 / (1 + options_.averaging * static_cast<double>(number)));
    std::vector<float>& mean = published_.parameters.values;
    std::ranges::transform(mean, values, mean.begin(), [pull](float m, float x) { return m + pull * (x - m); });
  }
  return {std::ssize(batch), loss};
}

void Learner::publish() {
  if (options_.averaging == 0) published_.parameters.values = network_->parameters.values;
  published_.pack_to_predict();
}

}  // namespace heed::seq2seq::detail
