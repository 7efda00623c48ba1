// Any bytes are either refused in one line, or give matrices whose output can be printed.
#include <stdexcept>

#include "attend/json.hpp"
#include "fuzz.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  auto bytes = stream_of(data, size);
  try {
    const attend::Input input = attend::read_input(bytes);
    const heed::Rows output = heed::attention(input.queries, input.keys, input.values);
    expect(output.size() == input.queries.size(), "a query has no output");
    expect(attend::to_json(output, {}).find("null") == std::string::npos, "finite numbers gave NaN");
  } catch (const std::invalid_argument& error) {
    expect(std::string(error.what()).find('\n') == std::string::npos, error.what());
  }
  return 0;
}
