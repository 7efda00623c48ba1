// attend: attention from JSON to JSON, and to a picture. Nothing is written until everything has been computed.
#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <heed/vectors.hpp>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

#include "flags.hpp"
#include "heat_map.hpp"
#include "in_float.hpp"
#include "json.hpp"

namespace attend {
namespace {

using heed::Index;

constexpr Index kMostScores = Index{1} << 30;
constexpr Index kMostResults = Index{1} << 24;
constexpr Index kMostCells = Index{1} << 20;

template <class List>
Index length(const List& list) {
  return static_cast<Index>(list.size());
}

Input load(const std::string& path) {
  if (path == "-") return read_input(std::cin);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  if (std::filesystem::is_directory(path)) throw std::invalid_argument(path + " is a directory");
  return read_input(file);
}

void check_limit(const char* what, Index count, Index limit) {
  if (count <= limit) return;
  throw std::invalid_argument("too many " + std::string(what) + ": " + std::to_string(count) + ", and the limit is " +
                              std::to_string(limit));
}

// A small file can ask for hours of work or gigabytes of output. No factor exceeds kLongestList, so nothing overflows.
void check_limits(const Input& input, const Flags& flags) {
  const Index heads = flags.options.heads;
  if (heads < 1 || heads > length(input.queries[0])) {
    throw std::invalid_argument("--heads is " + std::to_string(heads) + ", but a row of the queries has length " +
                                std::to_string(input.queries[0].size()));
  }
  if (flags.drawn_head && (*flags.drawn_head < 0 || *flags.drawn_head >= heads)) {
    throw std::invalid_argument("--head must lie between 0 and " + std::to_string(heads - 1));
  }
  const Index n = length(input.queries);
  const Index m = length(input.keys);
  const Index kv_heads = std::max<Index>(flags.options.kv_heads.value_or(heads), 1);
  check_limit("scores (heads x queries x keys)", heads * n * m, kMostScores);
  check_limit("numbers in the output", n * heads * (length(input.values[0]) / kv_heads), kMostResults);
  if (flags.print_weights || flags.svg) check_limit("weights", heads * n * m, kMostResults);
  if (flags.svg) check_limit("cells in the picture", (flags.drawn_head ? 1 : heads) * n * m, kMostCells);
}

// weights: n × (heads·m)
heed::examples::HeatMap picture_of(const heed::Rows& weights, const Input& input, const Flags& flags) {
  heed::examples::HeatMap map{flags.title, {}, input.query_labels, input.key_labels};
  const Index m = length(input.keys);
  for (Index head = 0; head < flags.options.heads; ++head) {
    if (flags.drawn_head.value_or(head) != head) continue;
    auto& panel = map.panels.emplace_back();
    if (flags.options.heads > 1) panel.title = "head " + std::to_string(head);
    for (const auto& row : weights) panel.weights.emplace_back(row.begin() + head * m, row.begin() + (head + 1) * m);
  }
  return map;
}

void run(const Flags& flags) {
  const Input input = load(flags.input);
  check_limits(input, flags);
  if (!is_utf8(flags.title)) throw std::invalid_argument("--title is not UTF-8");
  std::error_code not_there;
  if (flags.svg && std::filesystem::equivalent(flags.input, *flags.svg, not_there)) {
    throw std::invalid_argument("--svg would overwrite the input");
  }

  heed::ThreadPool pool(flags.threads);
  heed::Options options = flags.options;
  options.executor = &pool;
  if (flags.usual_alibi_slopes) options.alibi_slopes = heed::alibi_slopes(options.heads);
  if (input.bias) options.bias = view_of(*input.bias, input.bias->numbers.data());
  std::unique_ptr<bool[]> mask;
  if (input.mask) {
    mask = std::make_unique<bool[]>(input.mask->numbers.size());
    std::transform(input.mask->numbers.begin(), input.mask->numbers.end(), mask.get(), [](double x) { return x != 0; });
    options.mask = view_of(*input.mask, mask.get());
  }

  const heed::Rows output = options.precision == heed::Precision::kFast && fits_float(input)
                                ? attention_in_float(input, options)
                                : heed::attention(input.queries, input.keys, input.values, options);
  heed::Rows weights;
  if (flags.print_weights || flags.svg) weights = heed::attention_weights(input.queries, input.keys, options);
  const std::string json = flags.print_weights ? to_json(output, weights) : to_json(output, {});
  if (flags.svg) save_svg(picture_of(weights, input, flags), *flags.svg);
  if (!(std::cout << json << std::flush)) throw std::runtime_error("cannot write to standard output");
}

}  // namespace
}  // namespace attend

int main(int argc, char** argv) {
  try {
    if (const auto flags = attend::parse_flags(argc, argv)) attend::run(*flags);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "attend: " << error.what() << '\n';
    return 1;
  }
}
