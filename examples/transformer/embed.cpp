// A sentence embedding for each line of standard input.
#include <charconv>
#include <iostream>

#include "input.hpp"
#include "program.hpp"
#include "sentence_head.hpp"

namespace heed::examples {
namespace {

// Each number has the fewest digits that give the same float again.
std::string json_array(const Eigen::VectorXf& numbers) {
  std::string text;
  for (const float number : numbers) {
    char digits[32];
    text.append(text.empty() ? "" : ", ").append(digits, std::to_chars(digits, std::end(digits), number).ptr);
  }
  return '[' + text + ']';
}

int embed(const ModelFlags& flags) {
  const transformer::Model model(flags.folder, flags.load);
  const Tokeniser tokeniser = load_tokeniser(flags.folder);
  const SentenceHead head(flags.folder, model.shape().width);
  const Index longest = model.shape().max_tokens;
  const Index limit = head.max_tokens ? std::min(*head.max_tokens, longest) : tokeniser.limit(longest);
  const Index marks = std::ssize(tokeniser.marked({}));
  require(limit > marks, "the model's limit of ", limit, " tokens leaves no room for text");

  const auto tokenise = [&](const std::string& line, Index number) {
    const std::string text(trimmed(head.prompt + line, true, true));
    TokenIds ids = tokeniser.ids(head.lower_case ? lower_case(text) : text);
    if (std::ssize(ids) + marks > limit) {
      std::cerr << "embed: line " << number << " has " << std::ssize(ids) + marks
                << " tokens, and is cut to the model's limit of " << limit << '\n';
      ids.resize(limit - marks);
    }
    return tokeniser.marked(ids);
  };
  for_batches(tokenise, [&](const std::vector<InputLine>& lines) {
    std::vector<TokenIds> texts;
    for (const InputLine& line : lines) texts.push_back(line.ids);
    const auto states = model.encode(texts, {.executor = flags.executor});
    Index row = 0;
    for (const InputLine& line : lines) {
      const Eigen::VectorXf embedding = head.embedding(states.middleRows(row, std::ssize(line.ids)));
      require(embedding.allFinite(), "line ", line.number, ": the model's numbers overflow");
      std::cout << json_array(embedding) << '\n';
      row += std::ssize(line.ids);
    }
  });
  return 0;
}

}  // namespace
}  // namespace heed::examples

int main(int argc, char** argv) {
  return heed::examples::run_program(heed::examples::Program::kEmbed, argc, argv, heed::examples::embed);
}
