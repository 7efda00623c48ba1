// For check_layout_flags.sh. The options that it sets lie after several vectors.
#include <heed/vectors.hpp>

int main() {
  heed::Options options;
  options.key_lengths = {2};
  options.top_keys = 1;
  return heed::attention({{1}}, {{0}, {1}, {2}}, {{3}, {4}, {5}}, options)[0][0] == 4 ? 0 : 1;
}
