#include "sentence_head.hpp"

#include <algorithm>
#include <cmath>

#include "heed/safetensors.hpp"
#include "heed/settings.hpp"
#include "input.hpp"

namespace heed::examples {
namespace {

using Eigen::VectorXf;

// Each pooling's name, and its flag in older files, in the order in which they are joined.
constexpr std::pair<const char*, const char*> kPoolings[] = {
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"mean", "pooling_mode_mean_tokens"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"}};

std::vector<std::string> poolings_of(const Settings& config) {
  std::vector<std::string> names;
  const Settings mode = config["pooling_mode"];
  for (const Settings& item : mode.is_text() ? std::vector{mode} : mode.items()) {
    names.push_back(item.text());
    if (std::ranges::none_of(kPoolings, [&](const auto& known) { return names.back() == known.first; })) {
      item.refuse_value("which heed does not support");
    }
  }
  for (const auto& [name, flag] : kPoolings) {
    if (!mode.given() && config[flag].flag(std::string_view(name) == "mean")) names.emplace_back(name);
  }
  if (names.empty()) mode.refuse_value("and no other setting names a pooling");
  return names;
}

VectorXf pooled(const std::string& pooling, const SentenceHead::States& states) {
  const Index tokens = states.rows();
  if (pooling == "cls") return states.row(0);
  if (pooling == "lasttoken") return states.row(tokens - 1);
  if (pooling == "max") return states.colwise().maxCoeff();
  Eigen::RowVectorXd sum = Eigen::RowVectorXd::Zero(states.cols());
  double total = 0;
  for (Index i = 0; i < tokens; ++i) {
    const double weight = pooling == "weightedmean" ? static_cast<double>(i + 1) : 1;
    sum += weight * states.row(i).cast<double>();
    total += weight;
  }
  return (sum / (pooling == "mean_sqrt_len_tokens" ? std::sqrt(total) : total)).cast<float>();
}

// `size` is that of its input, and becomes that of its output.
std::function<VectorXf(const VectorXf&)> dense_layer(const std::filesystem::path& folder, Index& size) {
  const Settings config = Settings::read(folder / "config.json");
  const std::string activation = config["activation_function"].text(".Tanh");
  if (!activation.ends_with(".Tanh") && !activation.ends_with(".Identity")) {
    config["activation_function"].refuse_value("but heed has only Tanh and Identity here");
  }
  const Safetensors file(folder);
  const auto weight = file.matrix("linear.weight");
  const auto bias =
      config["bias"].flag(true) ? file.matrix("linear.bias") : decltype(weight)::Zero(1, weight.rows()).eval();
  require(weight.cols() == size && bias.rows() == 1 && bias.cols() == weight.rows(), folder.string(),
          ": linear.weight and linear.bias do not fit an input of ", size, " numbers");
  size = weight.rows();
  return [=, squashes = activation.ends_with(".Tanh")](const VectorXf& x) {
    VectorXf y(weight.rows());
    for (Index i = 0; i < y.size(); ++i) {
      const float sum = weight.row(i).dot(x) + bias(0, i);
      y[i] = squashes ? std::tanh(sum) : sum;
    }
    return y;
  };
}

}  // namespace

SentenceHead::SentenceHead(const std::filesystem::path& folder, Index width) {
  const Settings model = Settings::read_if_present(folder / "sentence_bert_config.json");
  lower_case = model["do_lower_case"].flag(false);
  if (model["max_seq_length"].given()) max_tokens = model["max_seq_length"].integer(1, Index{1} << 40);
  const Settings settings = Settings::read_if_present(folder / "config_sentence_transformers.json");
  settings["truncate_dim"].require_default();
  if (settings["default_prompt_name"].given())
    prompt = settings["prompts"][settings["default_prompt_name"].text()].text();

  Index size = width;
  for (const Settings& module : Settings::read_if_present(folder / "modules.json").items()) {
    const std::string type = module["type"].text();
    const std::filesystem::path path = module["path"].text("");
    if (path != path.filename() || path == "..") module["path"].refuse_value("but must be a folder within the model's");
    if (type.ends_with(".Transformer")) {
      module["path"].require_default(R"("")");
    } else if (type.ends_with(".Pooling") && layers.empty()) {
      const Settings config = Settings::read(folder / path / "config.json");
      if (!prompt.empty()) config["include_prompt"].require_default("true");
      poolings = poolings_of(config);
      size = width * std::ssize(poolings);
    } else if (type.ends_with(".Dense")) {
      layers.push_back(dense_layer(folder / path, size));
    } else if (type.ends_with(".Normalize")) {
      layers.emplace_back([](const VectorXf& x) { return VectorXf(x / std::max(x.norm(), 1e-12F)); });
    } else {
      module["type"].refuse_value("which heed does not support");
    }
  }
}

VectorXf SentenceHead::embedding(const States& states) const {
  const Index width = states.cols();
  VectorXf result = VectorXf::Zero(width * std::ssize(poolings));
  for (Index i = 0; i < std::ssize(poolings) && states.rows() > 0; ++i) {
    result.segment(i * width, width) = pooled(poolings[i], states);
  }
  for (const auto& layer : layers) result = layer(result);
  return result;
}

}  // namespace heed::examples
