// Continues a prompt, and writes each token as it comes.
#include <chrono>
#include <iomanip>
#include <iostream>

#include "chat.hpp"
#include "input.hpp"
#include "program.hpp"

namespace heed::examples {
namespace {

using Clock = std::chrono::steady_clock;

void report_speed(const char* what, Index tokens, Clock::duration time) {
  std::cerr << what << tokens << " tokens, " << std::fixed << std::setprecision(1)
            << static_cast<double>(tokens) / std::chrono::duration<double>(time).count() << " tokens/s";
}

TokenIds prompt_ids(const ModelFlags& flags, const Tokeniser& tokeniser) {
  if (!flags.chat) return tokeniser.marked(tokeniser.ids(flags.prompt));
  return tokeniser.ids(chat_prompt(flags.folder, tokeniser, flags.prompt, flags.system));
}

int generate(const ModelFlags& flags) {
  const transformer::Model model(flags.folder, flags.load);
  const transformer::ModelShape& shape = model.shape();
  require(shape.generates, flags.folder.string(), " holds a model that only encodes: use embed");
  const Tokeniser tokeniser = load_tokeniser(flags.folder);
  const TokenIds prompt = prompt_ids(flags, tokeniser);
  const Index limit = shape.takes_source ? tokeniser.limit(shape.max_tokens) : shape.max_tokens - 1;
  require(!prompt.empty(), "the prompt is empty");
  require(std::ssize(prompt) <= limit, "the prompt has ", prompt.size(), " tokens, and the model's limit is ", limit);

  std::string unfinished;  // a token may end inside a character
  const Clock::time_point start = Clock::now();
  std::optional<Clock::time_point> first_token;
  transformer::GenerateOptions options = flags.generate;
  options.on_token = [&](Index token) {
    unfinished += tokeniser.bytes(token);
    if (!first_token && shape.takes_source && unfinished.starts_with(' ')) unfinished.erase(0, 1);
    if (!first_token) first_token = Clock::now();
    return static_cast<bool>(std::cout << take_characters(unfinished, false) << std::flush);
  };
  const transformer::Generated text = model.generate(prompt, options);
  const Clock::time_point end = Clock::now();
  std::cout << take_characters(unfinished, true) << '\n' << std::flush;

  // Beams give all their tokens at the end, so their time cannot be split.
  const Index count = std::ssize(text.tokens) + (text.end_token ? 1 : 0);
  if (first_token && count > 1 && options.beam.value_or(1) == 1) {
    report_speed("prompt: ", std::ssize(prompt), *first_token - start);
    report_speed("; then: ", count - 1, end - *first_token);
  } else {
    report_speed("written: ", count, end - start);
  }
  std::cerr << '\n';
  if (!text.end_token && !shape.takes_source && std::ssize(prompt) + count == shape.max_tokens) {
    std::cerr << "generate: the text has reached the model's limit of " << shape.max_tokens << " tokens\n";
  }
  return 0;
}

}  // namespace
}  // namespace heed::examples

int main(int argc, char** argv) {
  return heed::examples::run_program(heed::examples::Program::kGenerate, argc, argv, heed::examples::generate);
}
