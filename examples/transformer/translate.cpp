// An encoder-decoder's answer to each line of standard input.
#include <algorithm>
#include <iostream>

#include "input.hpp"
#include "program.hpp"

namespace heed::examples {
namespace {

// Time grows with the square of a line, so there is a limit even where the folder names none.
constexpr Index kMostSourceTokens = 16384;

int translate(const ModelFlags& flags) {
  const transformer::Model model(flags.folder, flags.load);
  require(model.shape().takes_source, flags.folder.string(), " holds no encoder-decoder: use ",
          model.shape().generates ? "generate" : "embed");
  const Tokeniser tokeniser = load_tokeniser(flags.folder);
  const Index limit = tokeniser.limit(kMostSourceTokens);
  model.generate_all({}, flags.generate);  // refuses bad settings before any input is read

  int status = 0;
  const auto tokenise = [&](const std::string& line, Index number) {
    const TokenIds words = tokeniser.ids(line), ids = tokeniser.marked(words);
    if (std::ssize(ids) <= limit) return words.empty() ? words : ids;
    std::cerr << "translate: line " << number << " has " << ids.size() << " tokens, and the model's limit is " << limit
              << ". Its answer is left empty: split it into shorter lines\n";
    status = 1;
    return TokenIds();
  };
  for_batches(tokenise, [&](const std::vector<InputLine>& lines) {
    std::vector<TokenIds> sources;
    for (const InputLine& line : lines) {
      if (!line.ids.empty()) sources.push_back(line.ids);
    }
    const std::vector<transformer::Generated> answers = model.generate_all(sources, flags.generate);
    auto answer = answers.begin();
    for (const InputLine& line : lines) {
      if (!line.ids.empty()) {
        std::cout << replaced(replaced(tokeniser.text(answer->tokens), "\n", " "), "\r", " ");
        if (!answer->end_token) {
          std::cerr << "translate: the answer to line " << line.number << " is cut after " << answer->tokens.size()
                    << " tokens. --tokens allows more\n";
        }
        ++answer;
      }
      std::cout << '\n';
    }
  });
  return status;
}

}  // namespace
}  // namespace heed::examples

int main(int argc, char** argv) {
  return heed::examples::run_program(heed::examples::Program::kTranslate, argc, argv, heed::examples::translate);
}
