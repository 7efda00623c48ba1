#include "recipe.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <stdexcept>

#include "paths.hpp"

namespace heed::examples {
namespace {

using seq2seq::NetworkKind;

bool applies(Scope scope, NetworkKind network) {
  if (scope == Scope::kGru) return network != NetworkKind::kTransformer;
  if (scope == Scope::kRecurrent) return network == NetworkKind::kRecurrent;
  return scope == Scope::kAll || network == NetworkKind::kTransformer;
}

template <class Choice>
std::string name_of(Choice choice) {
  return std::ranges::find(names_for(choice), choice, [](const auto& entry) { return entry.second; })->first;
}

template <class Value>
std::optional<Value> if_given(const GivenSettings& given, const char* flag, Value value) {
  return given.flags.contains(flag) ? std::optional(value) : std::nullopt;
}

// A flag that only one network has selects it.
std::optional<NetworkKind> given_network(const GivenSettings& given) {
  std::optional<NetworkKind> network = if_given(given, "--network", given.values.architecture.network);
  for_each_setting([&](const char* flag, Scope scope, const char* /*help*/) {
    if (network || !given.flags.contains(flag)) return;
    if (scope == Scope::kTransformer) network = NetworkKind::kTransformer;
    if (scope == Scope::kRecurrent) network = NetworkKind::kRecurrent;
  });
  return network;
}

seq2seq::Recipe fresh_recipe(const GivenSettings& given, const std::vector<seq2seq::Pair>& pairs) {
  seq2seq::Recipe recipe =
      seq2seq::recommend(pairs, {if_given(given, "--source", given.values.architecture.source),
                                 if_given(given, "--target", given.values.architecture.target), given_network(given),
                                 if_given(given, "--epochs", given.values.training.epochs)});

  // What is chosen must suit what is given.
  seq2seq::Architecture& a = recipe.architecture;
  const seq2seq::Architecture& wanted = given.values.architecture;
  if (wanted.score == seq2seq::Score::kNone) a.coverage = false;
  if (wanted.score == seq2seq::Score::kDot || wanted.score == seq2seq::Score::kScaledDot) {
    if (given.flags.contains("--decoder")) a.encoder = wanted.decoder / 2;
    a.decoder = 2 * if_given(given, "--encoder", wanted.encoder).value_or(a.encoder);
  }
  return recipe;
}

}  // namespace

seq2seq::Recipe complete_recipe(const GivenSettings& given, const std::vector<seq2seq::Pair>& pairs,
                                const std::string& model) {
  const std::optional<seq2seq::Recipe> unfinished = seq2seq::unfinished_recipe(path_of(model));
  seq2seq::Recipe recipe = unfinished ? *unfinished : fresh_recipe(given, pairs);
  for_each_setting(
      [&](const std::string& flag, Scope scope, const char* /*help*/, auto& to, const auto& from) {
        if (!given.flags.contains(flag)) return;
        if (!applies(scope, recipe.architecture.network)) {
          throw std::invalid_argument(flag + " is no setting of the " + name_of(recipe.architecture.network) +
                                      " network" +
                                      (unfinished ? " in " + model + ".resume (delete that to start afresh)" : ""));
        }
        to = from;
      },
      recipe, given.values);
  return recipe;
}

std::string chosen_flags(const seq2seq::Recipe& recipe, const GivenSettings& given) {
  std::ostringstream text;
  text << std::setprecision(15);
  for_each_setting(
      [&]<class Value>(const std::string& flag, Scope scope, const char* /*help*/, Value value) {
        if (given.flags.contains(flag) || !applies(scope, recipe.architecture.network)) return;
        if (flag == "--validation" && !recipe.training.validation_data.empty()) return;
        if constexpr (std::is_enum_v<Value>) {
          text << ' ' << flag << ' ' << name_of(value);
        } else if constexpr (std::is_same_v<Value, bool>) {
          text << ' ' << flag << (value ? "" : "=false");
        } else {
          text << ' ' << flag << ' ' << value;
        }
      },
      recipe);
  return text.str();
}

}  // namespace heed::examples
