// Any bytes are either refused, or give pairs that read back the same when they are written cleanly.
// Those that read_pairs() accepts give the same pairs under PairFormat::kPairs.
#include <iomanip>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "fuzz.hpp"
#include "heed/pair_files.hpp"

namespace {

using namespace heed::seq2seq;

std::string written(const std::vector<Pair>& pairs) {
  std::ostringstream text;
  for (const Pair& pair : pairs) {
    text << std::quoted(pair.source, '"', '"') << '\t' << std::quoted(pair.target, '"', '"') << '\n';
  }
  return text.str();
}

template <class Read>
std::optional<std::string> cleaned(const std::uint8_t* data, std::size_t size, const Read& read) {
  auto bytes = stream_of(data, size);
  std::string clean;
  try {
    clean = written(read(bytes));
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
  std::istringstream again(clean);
  expect(written(read_pairs(again)) == clean, "the pairs changed: " + clean);
  return clean;
}

// They follow from the size, so that a seed stays an ordinary file.
ReadingOptions options_for(std::size_t size) {
  const auto pick = [&](std::size_t choices) { return std::exchange(size, size / choices) % choices; };
  ReadingOptions options;
  if (const std::size_t format = pick(4); format < 3) options.format = static_cast<PairFormat>(format);
  if (const std::size_t header = pick(3); header < 2) options.header = header == 1;
  if (const std::size_t columns = pick(3); columns < 2) options.columns = {"1", columns == 0 ? "3" : "phones"};
  if (pick(3) == 1) options.separator = ';';
  if (pick(3) == 1) options.encoding = "UTF-16LE";
  return options;
}

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto plain = cleaned(data, size, [](std::istream& text) { return read_pairs(text); });
  const auto named = cleaned(
      data, size, [](std::istream& text) { return read_pair_file(text, {.format = PairFormat::kPairs}).pairs; });
  expect(!plain || plain == named, "plain pairs were read as something else");
  cleaned(data, size, [](std::istream& text) { return read_pair_file(text).pairs; });
  cleaned(data, size, [&](std::istream& text) { return read_pair_file(text, options_for(size)).pairs; });
  return 0;
}
