// The train command: progress on standard error, and a clean stop on a signal.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stdexcept>

#include "commands.hpp"
#include "console.hpp"
#include "paths.hpp"

namespace heed::examples {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// A terminal gets one line that is rewritten, and a log gets a new line now and then. Each validation leaves a line.
class ProgressReport {
 public:
  void operator()(const seq2seq::Progress& progress) {
    if (first_step_ == 0) {
      first_step_ = progress.step;
      start_ = shown_ = Clock::now();
      if (first_step_ > 1) std::fprintf(stderr, "resuming after step %lld\n", static_cast<long long>(first_step_ - 1));
    } else {
      pairs_ += static_cast<double>(progress.pairs);
    }
    loss_ += progress.loss;
    ++batches_;
    const bool ends_line = progress.saved || progress.validation.sources > 0;
    if (ends_line || seconds_since(shown_) > (terminal_ ? 0.25 : 30)) show(progress, ends_line);
    if (progress.epoch_ended) loss_ = batches_ = 0;
    if (progress.stopped_early) std::fputs("stopped, as validation no longer improves\n", stderr);
  }

 private:
  void show(const seq2seq::Progress& progress, bool ends_line) {
    std::fprintf(stderr, "%sepoch %lld  %3lld%%  loss %.4f", terminal_ ? "\r\033[K" : "",
                 static_cast<long long>(progress.epoch), static_cast<long long>(100 * progress.step / progress.steps),
                 loss_ / batches_);
    if (progress.step > first_step_) {
      const double elapsed = seconds_since(start_);
      const auto left = static_cast<long long>(elapsed * static_cast<double>(progress.steps - progress.step) /
                                               static_cast<double>(progress.step - first_step_));
      std::fprintf(stderr, "  %.0f pairs/s  %lld:%02lld left", pairs_ / elapsed, left / 60, left % 60);
    }
    if (progress.validation.sources > 0) {
      std::fprintf(stderr, "  validation: word error %.2f%%, token error %.2f%%",
                   100 * progress.validation.word_error(), 100 * progress.validation.token_error());
    }
    if (progress.saved) std::fputs("  saved", stderr);
    if (ends_line || !terminal_) std::fputc('\n', stderr);
    shown_ = Clock::now();
  }

  bool terminal_ = errors_go_to_terminal();
  Index first_step_ = 0;  // rates are measured from its end
  Clock::time_point start_;
  Clock::time_point shown_;
  double pairs_ = 0;
  double loss_ = 0;  // summed over this epoch's batches
  double batches_ = 0;
};

void warn_of_single_words(const std::vector<seq2seq::Pair>& pairs, seq2seq::Split source) {
  const auto single = std::ranges::count_if(
      pairs, [](const seq2seq::Pair& pair) { return pair.source.find(' ') == std::string::npos; });
  if (source != seq2seq::Split::kWords || 2 * single <= std::ssize(pairs)) return;
  std::fprintf(stderr, "seq2seq: warning: %s is a single word; to learn from its letters, use --source chars\n",
               single == std::ssize(pairs) ? "each source" : "the usual source");
}

}  // namespace

int train(const Arguments& arguments) {
  for (const std::string& input : {arguments.data, arguments.validation_data}) check_distinct(arguments.model, input);
  const std::vector<seq2seq::Pair> pairs = read_data(arguments.data, arguments.data_flags);
  seq2seq::Recipe recipe = complete_recipe(arguments.settings, pairs, arguments.model);
  seq2seq::TrainingOptions& options = recipe.training;
  if (!arguments.validation_data.empty()) {
    options.validation_data = read_data(arguments.validation_data, arguments.data_flags);
    if (options.validation_data.empty()) throw std::invalid_argument(arguments.validation_data + " has no pairs");
  }
  warn_of_single_words(pairs, recipe.architecture.source);
  const std::string chosen = chosen_flags(recipe, arguments.settings);
  if (!chosen.empty()) std::fprintf(stderr, "chosen flags:%s\n", chosen.c_str());

  ProgressReport report;
  options.executor = arguments.decoding.executor;
  options.replace = arguments.replace;
  options.on_progress = [&](const seq2seq::Progress& progress) {
    report(progress);
    return caught_signal() == 0;
  };
  catch_stop_signals();
  if (!seq2seq::train(pairs, recipe.architecture, options, path_of(arguments.model))) {
    std::fputs("\nseq2seq: interrupted; the same command resumes from here\n", stderr);
    return 128 + caught_signal();
  }
  if (learned_nothing(seq2seq::Model::load(path_of(arguments.model)), pairs, options.executor)) {
    throw std::runtime_error(
        "nothing was learned: the model gets nearly all of its own pairs wrong; try more --epochs, or another --rate");
  }
  return 0;
}

}  // namespace heed::examples
