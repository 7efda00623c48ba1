#include "seq2seq/model_place.hpp"

#include <cmath>

#include "io/files.hpp"
#include "seq2seq/evaluation.hpp"

namespace heed::seq2seq::detail {
namespace {

namespace fs = std::filesystem;

constexpr double kMostLoss = 0.1;  // of word error
constexpr double kLeastConfidence = 0.1;

fs::path with_ending(fs::path path, const std::string& ending) { return path += ending; }

// A slip of the hand must not turn someone's data into a model.
bool holds_model(const fs::path& path) {
  if (!fs::exists(path) || fs::is_empty(path)) return false;
  naming([] { return std::string("training replaces no file but a model"); }, [&] { return Model::load(path); });
  return true;
}

std::shared_ptr<const ModelData> read_from(const fs::path& path) {
  std::ifstream bytes = open_to_read(path);
  return read_model(bytes);
}

// The mean probability that a model gives to its own best predictions. It is near 0 if the model learned nothing.
double confidence(const Model& model, const std::vector<Pair>& pairs, const Executor& executor) {
  constexpr std::size_t kSample = 200;
  std::vector<std::string> sources;
  for (std::size_t i = 0; i < pairs.size(); i += 1 + pairs.size() / kSample) sources.push_back(pairs[i].source);
  double total = 0;
  for (const Prediction& prediction : model.predict_all(sources, {.executor = executor})) {
    if (!prediction.hypotheses.empty()) total += std::exp(prediction.hypotheses[0].log_probability);
  }
  return total / static_cast<double>(sources.size());
}

// A model of another task gets these pairs wrong too, but it has other tokens or is sure of its answers.
bool knows_other_task(const std::shared_ptr<const ModelData>& earlier, const ModelData& trained,
                      const std::vector<Pair>& pairs, const Executor& executor) {
  return earlier->source.to_lines() != trained.source.to_lines() ||
         earlier->target.to_lines() != trained.target.to_lines() ||
         confidence(Model(earlier), pairs, executor) > kLeastConfidence;
}

// Why the new model must not take the place of the earlier one, if there is a reason.
std::optional<std::string> objection(const std::shared_ptr<const ModelData>& earlier,
                                     const std::shared_ptr<const ModelData>& trained, const std::vector<Pair>& pairs,
                                     const Executor& executor) {
  const Errors errors = errors_on_sample(Model(trained), pairs, executor);
  double before = 1;
  try {
    before = errors_on_sample(Model(earlier), pairs, executor).word_error();
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it cannot read these pairs at all
  }
  if (errors.word_error() - before <= kMostLoss + 1e-9) {
    if (shows_no_learning(errors) && knows_other_task(earlier, *trained, pairs, executor)) return "nothing was learned";
    return {};
  }
  return joined("the new model's word error on the pairs is ", std::lround(100 * errors.word_error()),
                "%, and the earlier one's ", std::lround(100 * before), "%");
}

}  // namespace

ModelPlace::ModelPlace(const fs::path& path, bool resumes) : path_(path), waiting_(with_ending(path, ".resume.best")) {
  const bool has_earlier = holds_model(path_);
  if (has_earlier) holds_model(with_ending(path_, ".new"));
  const bool has_waiting = holds_model(waiting_);
  if (has_waiting && !resumes) clean_up();
  waits_ = has_earlier || (has_waiting && resumes);
}

std::optional<std::string> ModelPlace::settle(const std::vector<Pair>& pairs, const TrainingOptions& options) const {
  if (!waits_ || !fs::exists(waiting_)) return {};
  const auto trained = read_from(waiting_);
  const std::optional<std::string> reason = options.replace || !holds_model(path_)
                                                ? std::nullopt
                                                : objection(read_from(path_), trained, pairs, options.executor);
  const fs::path to = reason ? with_ending(path_, ".new") : path_;
  if (reason && fs::exists(to)) {
    Index number = 1;
    while (fs::exists(with_ending(to, joined('.', number)))) ++number;
    fs::rename(to, with_ending(to, joined('.', number)));
  }
  write_model(to, *trained);
  if (!reason) return {};
  fs::permissions(to, fs::status(path_).permissions());
  return joined(*reason, ", so ", utf8_of(path_), " was kept and the new model is ", utf8_of(to),
                "; `replace = true` overrides that");
}

}  // namespace heed::seq2seq::detail
