// The cross-entropy of a batch under teacher forcing, and its gradient.
#pragma once

#include <numeric>
#include <vector>

#include "seq2seq/decoder.hpp"

namespace heed::seq2seq::detail {

struct Example {
  Ids source;
  Ids target;
};
using Batch = std::vector<const Example*>;

// Sources are ordered by falling target length, so those still being decoded at step t are the first few. The steps'
// rows lie end to end, and no work is spent on a target that has ended.
template <class T>
class Loss {
 public:
  Loss(const Network<T>& network, double label_smoothing, Executor executor)
      : network_(network),
        smoothing_(label_smoothing),
        executor_(executor),
        encoder_(network, executor),
        decoder_(network, executor) {}

  // Returns the mean over the target tokens, the end of each target included.
  double forward(Batch batch, const Dropout& dropout) {
    lay_out(batch);
    const Encoding<T>& encoding = encoder_.forward(sources_, dropout);
    decoder_.start(encoding, encoder_.lengths(), std::ssize(fed_));
    decoder_.feed(fed_, dropout);
    in_parts(executor_, std::ssize(batch), [&](Index first, Index size) {
      MatrixOf<T> state = middle_rows(decoder_.initial(), first, size);
      for (const Step& step : steps_of(first, size)) {
        copy(step.rows(decoder_.previous()), state);
        decoder_.advance(step);
        state = step.rows(decoder_.state());
      }
    });
    logits_.resize(std::ssize(fed_), network_.output.outputs());
    decoder_.emit(logits_, 0, dropout);
    return cross_entropy();
  }

  // Sets the network's gradients. Call it once after forward(), with the same dropout.
  void backward(const Dropout& dropout) {
    decoder_.emit_backward(d_logits_, dropout);
    in_parts(executor_, std::ssize(sources_), [&](Index first, Index size) {
      const std::vector<Step> steps = steps_of(first, size);
      std::for_each(steps.rbegin(), steps.rend(), [&](const Step& step) { decoder_.advance_backward(step); });
    });
    encoder_.backward(decoder_.finish_backward(fed_, dropout), dropout);
  }

 private:
  void lay_out(Batch& batch) {
    std::ranges::stable_sort(batch, std::greater(), [](const Example* example) { return example->target.size(); });
    sources_.clear();
    for (const Example* example : batch) sources_.push_back(&example->source);
    steps_.clear();
    fed_.clear();
    expected_.clear();
    for (std::size_t t = 0; t <= batch.front()->target.size(); ++t) {
      steps_.push_back({std::ssize(fed_), {0, 0}});
      for (const Example* example : batch) {
        if (t > example->target.size()) break;
        fed_.push_back(t == 0 ? kBoundary : example->target[t - 1]);
        expected_.push_back(t == example->target.size() ? kBoundary : example->target[t]);
        ++steps_.back().sources.end;
      }
    }
  }

  std::vector<Step> steps_of(Index first, Index size) const {
    std::vector<Step> steps;
    for (const Step& all : steps_) {
      const Range sources = all.sources.within({first, first + size});
      if (!sources.empty()) steps.push_back({all.first_row + first, sources});
    }
    return steps;
  }

  // The wanted distribution q has 1 - smoothing on the expected token, and the rest spread over all tokens.
  // A row's loss is log Σ exp(logits) - q·logits, and its gradient is softmax(logits) - q.
  double cross_entropy() {
    const Index tokens = logits_.cols;
    const auto spread = static_cast<T>(smoothing_ / static_cast<double>(tokens));
    const auto peak = static_cast<T>(1 - smoothing_);
    const T share = 1 / static_cast<T>(logits_.rows);
    d_logits_.resize(logits_.rows, tokens);
    log_sums_.resize(expected_.size());
    part_kernels<T>().softmax(d_logits_, logits_, 1, log_sums_.data());

    double total = 0;
    for (Index i = 0; i < logits_.rows; ++i) {
      const T* const logits = logits_.row(i);
      total += log_sums_[i] - peak * logits[expected_[i]] - spread * std::reduce(logits, logits + tokens);
      d_logits_.row(i)[expected_[i]] -= peak;
    }
    for_each(d_logits_, d_logits_, [spread, share](T& to, T from) { to = (from - spread) * share; });
    return total / static_cast<double>(logits_.rows);
  }

  const Network<T>& network_;
  double smoothing_;
  Executor executor_;
  Encoder<T> encoder_;
  Decoder<T> decoder_;
  std::vector<const Ids*> sources_;
  std::vector<Step> steps_;
  Ids fed_;       // yₜ₋₁ of each row
  Ids expected_;  // yₜ
  Buffer<T> logits_, d_logits_;
  std::vector<T> log_sums_;
};

}  // namespace heed::seq2seq::detail
