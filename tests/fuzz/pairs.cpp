// Any bytes are either refused, or give pairs that read back the same when they are written cleanly.
#include <iomanip>
#include <sstream>
#include <stdexcept>

#include "fuzz.hpp"
#include "heed/seq2seq.hpp"

namespace {

std::string written(const std::vector<heed::seq2seq::Pair>& pairs) {
  std::ostringstream text;
  for (const auto& pair : pairs) {
    text << std::quoted(pair.source, '"', '"') << '\t' << std::quoted(pair.target, '"', '"') << '\n';
  }
  return text.str();
}

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  auto bytes = stream_of(data, size);
  std::string clean;
  try {
    clean = written(heed::seq2seq::read_pairs(bytes));
  } catch (const std::invalid_argument&) {
    return 0;
  }
  std::istringstream again(clean);
  expect(written(heed::seq2seq::read_pairs(again)) == clean, "the pairs changed: " + clean);
  return 0;
}
