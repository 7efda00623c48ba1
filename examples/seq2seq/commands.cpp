// The commands that use a trained model.
#include "commands.hpp"

#include <iomanip>
#include <iostream>
#include <stdexcept>

#include "console.hpp"
#include "errors.hpp"
#include "heat_map.hpp"
#include "paths.hpp"

namespace heed::examples {
namespace {

constexpr Index kMostWarnings = 10;

void print(const seq2seq::Prediction& prediction, const std::string& source, bool scores) {
  if (prediction.hypotheses.empty()) std::cout << '\n';
  for (const seq2seq::Hypothesis& hypothesis : prediction.hypotheses) {
    if (scores && !prediction.source.empty()) {
      std::cout << source << '\t' << hypothesis.text << '\t' << hypothesis.log_probability << '\n';
    } else {
      std::cout << hypothesis.text << '\n';
    }
  }
}

std::string refusal_of(const seq2seq::Prediction& prediction) {
  std::string causes;
  for (const std::string& warning : prediction.warnings) causes += warning + "; ";
  return causes + "--unknown skip guesses from the rest";
}

// split_text() knows nothing of the encoding that a line came in.
std::string line_fault(const std::exception& error, const DataFlags& flags) {
  const std::string_view cause = cause_of(error);
  if (!cause.starts_with("the text is not UTF-8")) return std::string(cause);
  return "the text is not " + (flags.encoding.empty() ? "UTF-8" : flags.encoding) +
         "; name its encoding with --encoding";
}

void print_row(const std::string& length, const seq2seq::Errors& errors) {
  std::cout << std::setw(6) << length << std::setw(9) << errors.sources << std::setw(11) << 100 * errors.word_error()
            << '%' << std::setw(12) << 100 * errors.token_error() << '%' << std::setw(9) << errors.edits << std::setw(9)
            << errors.reference_tokens << '\n';
}

}  // namespace

void check_distinct(const std::string& output, const std::string& input) {
  std::error_code missing;
  if (std::filesystem::equivalent(path_of(output), path_of(input), missing)) {
    throw std::invalid_argument(output + " is also an input");
  }
}

// A line that cannot be read, or has an unknown token, gets an empty line, so that the rest stay in step, and makes the
// exit status 1.
int predict(const Arguments& arguments) {
  const auto model = seq2seq::Model::load(path_of(arguments.model));
  std::cout << std::fixed << std::setprecision(4);
  int status = 0;
  Index done = 0;
  std::map<std::string, Index> repeats;
  StandardInput bytes;
  std::istream input(&bytes);
  seq2seq::read_encoded_lines(input, arguments.data_flags.encoding, [&](std::vector<std::string> lines) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      try {
        lines[i] = seq2seq::join_tokens(seq2seq::split_text(lines[i], model.architecture().source),
                                        model.architecture().source);
      } catch (const std::invalid_argument& error) {
        std::cerr << "seq2seq: line " << done + static_cast<Index>(i) + 1 << ": "
                  << line_fault(error, arguments.data_flags) << '\n';
        lines[i].clear();
        status = 1;
      }
    }
    const std::vector<seq2seq::Prediction> predictions = model.predict_all(lines, arguments.decoding);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      ++done;
      if (predictions[i].hypotheses.empty()) {
        std::cerr << "seq2seq: line " << done << ": " << refusal_of(predictions[i]) << '\n';
        status = 1;
      } else {
        for (const std::string& warning : predictions[i].warnings) {
          if (++repeats[warning] <= kMostWarnings)
            std::cerr << "seq2seq: warning: line " << done << ": " << warning << '\n';
        }
      }
      print(predictions[i], lines[i], arguments.scores);
    }
    return std::cout.flush().good();
  });
  for (const auto& [warning, count] : repeats) {
    if (count > kMostWarnings) std::cerr << "seq2seq: warning: " << count << " lines in all: " << warning << '\n';
  }
  return status;
}

int evaluate(const Arguments& arguments) {
  const auto model = seq2seq::Model::load(path_of(arguments.model));
  std::vector<seq2seq::Pair> pairs = read_data(arguments.data, arguments.data_flags);
  if (arguments.validation != 0) pairs = seq2seq::validation_pairs(pairs, arguments.validation);
  const seq2seq::Evaluation evaluation = seq2seq::evaluate(model, pairs, arguments.decoding);

  Index warnings = 0;
  for (const auto& [warning, sources] : evaluation.warnings) {
    if (++warnings <= kMostWarnings) std::cerr << "seq2seq: warning: " << warning << " (sources: " << sources << ")\n";
  }
  if (warnings > kMostWarnings) std::cerr << "seq2seq: and " << warnings - kMostWarnings << " more warnings\n";

  std::cout << "length  sources  word error  token error    edits   tokens\n" << std::fixed << std::setprecision(2);
  print_row("all", evaluation.overall);
  for (const auto& [length, errors] : evaluation.by_source_length) print_row(std::to_string(length), errors);
  return 0;
}

int align(const Arguments& arguments) {
  check_distinct(arguments.picture, arguments.model);
  const auto model = seq2seq::Model::load(path_of(arguments.model));
  if (model.architecture().score == seq2seq::Score::kNone) {
    throw std::invalid_argument("the model was trained with --score none, so it has no alignment");
  }
  seq2seq::DecodingOptions options = arguments.decoding;
  options.alignment = true;
  const seq2seq::Prediction prediction = model.predict(arguments.source, options);
  if (prediction.hypotheses.empty()) throw std::invalid_argument(refusal_of(prediction));
  for (const std::string& warning : prediction.warnings) std::cerr << "seq2seq: warning: " << warning << '\n';
  const seq2seq::Hypothesis& best = prediction.hypotheses.front();
  if (best.tokens.empty()) throw std::invalid_argument("the prediction is empty, so there is nothing to align");

  const HeatMap map{.title = seq2seq::join_tokens(prediction.source, model.architecture().source),
                    .panels = {{"", best.alignment}},
                    .row_labels = best.tokens,
                    .column_labels = prediction.source,
                    .row_axis = "prediction",
                    .column_axis = "source"};
  if (arguments.picture.empty()) std::cout << to_svg(map);
  if (!arguments.picture.empty()) save_svg(map, path_of(arguments.picture));
  return 0;
}

}  // namespace heed::examples
