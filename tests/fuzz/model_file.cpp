// Any bytes are either refused, or give a model that predicts or says that its weights overflow.
#include <optional>
#include <stdexcept>

#include "fuzz.hpp"
#include "heed/seq2seq.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  auto bytes = stream_of(data, size);
  std::optional<heed::seq2seq::Model> model;
  try {
    model = heed::seq2seq::Model::load(bytes);
  } catch (const std::invalid_argument&) {
    return 0;
  }
  try {
    expect(!model->predict("abc", {.beam = 2, .alignment = true, .unknown = heed::seq2seq::Unknown::kSkip})
                .hypotheses.empty(),
           "no prediction");
  } catch (const std::invalid_argument& error) {
    expect(std::string(error.what()).find("weights are too large") != std::string::npos, error.what());
  }
  return 0;
}
