// Trains and uses an encoder-decoder with attention. This file holds the flags; docs/seq2seq.md is the manual.
#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

#include "commands.hpp"
#include "data_flags.hpp"
#include "errors.hpp"
#include "heed/thread_pool.hpp"

namespace {

using heed::examples::Arguments;
using heed::examples::Scope;

const std::map<Scope, std::string> kGroups = {{Scope::kAll, "Settings (chosen from the data unless given)"},
                                              {Scope::kGru, "The recurrent and monotonic networks"},
                                              {Scope::kRecurrent, "The recurrent network"},
                                              {Scope::kTransformer, "The Transformer"}};

// A setting has no default to show: it is chosen from the data.
void add_training_flags(CLI::App& train, Arguments& arguments) {
  heed::examples::GivenSettings& given = arguments.settings;
  train.option_defaults()->always_capture_default(false);
  heed::examples::for_each_setting(
      [&]<class Value>(const std::string& flag, Scope scope, const char* help, Value& value) {
        CLI::Option* option = nullptr;
        if constexpr (std::is_enum_v<Value>) {
          const auto& names = heed::examples::names_for(value);
          option = train.add_option_function<std::string>(
              flag, [&](const std::string& name) { value = names.at(name); }, help);
          option->check(CLI::IsMember(names));
        } else if constexpr (std::is_same_v<Value, bool>) {
          option = train.add_flag(flag, value, help);
        } else {
          option = train.add_option(flag, value, help);
        }
        option->group(kGroups.at(scope))->each([&given, flag](const std::string& /*text*/) {
          given.flags.insert(flag);
        });
      },
      given.values);
  train
      .add_option("--validation-data", arguments.validation_data,
                  "Pairs that choose the best epoch; then none is held out")
      ->excludes("--validation");
  train.add_flag("--replace", arguments.replace, "Replace an earlier model even by a far worse one");
}

int run(int argc, char** argv) {
  Arguments arguments;
  heed::Index threads = 1;
  std::string unknown = "refuse";
  CLI::App app(
      "Learns to turn one sequence into another, from pairs of source<TAB>target in UTF-8.\n"
      "A line may have 16384 bytes, and each side 256 tokens.",
      "seq2seq");
  app.require_subcommand(0, 1);
  app.option_defaults()->always_capture_default();
  CLI::App* train = app.add_subcommand("train", "Train a model. If it is interrupted, the same command resumes");
  CLI::App* predict = app.add_subcommand("predict", "Write a prediction for each line of standard input");
  CLI::App* evaluate = app.add_subcommand("evaluate", "Print error rates, overall and by source length");
  CLI::App* align = app.add_subcommand("align", "Draw what the decoder looked at, as an SVG heat map");

  for (CLI::App* command : {train, evaluate}) command->add_option("--data", arguments.data, "The pairs")->required();
  for (CLI::App* command : {train, predict, evaluate, align}) {
    command->add_option("--model", arguments.model, "The model's safetensors file")->required();
    if (command != train) command->add_option("--beam", arguments.decoding.beam, "Width of the search; 1 is greedy");
    if (command != align) command->add_option("--threads", threads, "Threads to use")->check(CLI::Range(1, 1024));
  }
  for (CLI::App* command : {predict, evaluate, align}) {
    command
        ->add_option("--unknown", unknown,
                     "A source with a token that the model never saw is refused, or read without it")
        ->check(CLI::IsMember({"refuse", "skip"}));
  }
  for (CLI::App* command : {train, evaluate}) heed::examples::add_data_flags(*command, arguments.data_flags);
  heed::examples::add_encoding_flag(*predict, arguments.data_flags);
  add_training_flags(*train, arguments);
  const CLI::Option* best = predict
                                ->add_option("--best", arguments.decoding.best,
                                             "Write this many lines of source<TAB>prediction<TAB>log-probability")
                                ->check(CLI::Range(1, 256));
  evaluate->add_option("--validation", arguments.validation, "Use only the pairs that train --validation held out");
  align->add_option("source", arguments.source, "The text to predict from")->required();
  align->add_option("--output", arguments.picture, "The SVG file; standard output if left out");
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp& help) {
    return app.exit(help);
  }
  if (app.get_subcommands().empty()) throw std::invalid_argument("name a command: train, predict, evaluate or align");

  arguments.scores = best->count() > 0;
  if (predict->count("--beam") == 0 && arguments.scores) arguments.decoding.beam = arguments.decoding.best;
  if (unknown == "skip") arguments.decoding.unknown = heed::seq2seq::Unknown::kSkip;
  heed::ThreadPool pool(threads);
  arguments.decoding.executor = &pool;
  if (*train) return heed::examples::train(arguments);
  if (*predict) return heed::examples::predict(arguments);
  return *evaluate ? heed::examples::evaluate(arguments) : heed::examples::align(arguments);
}

}  // namespace

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);  // gives std::cout a buffer of its own
  try {
    const int status = run(argc, argv);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "seq2seq: " << heed::examples::with_flags(heed::examples::cause_of(error)) << '\n';
    return 1;
  }
}
