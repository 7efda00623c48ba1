#include <heed/vectors.hpp>
#include <iostream>

int main() {
  // One query, and two keys that match it equally well: the output is the mean of their values.
  const auto output = heed::attention({{1, 0}}, {{1, 0}, {1, 0}}, {{2, 4}, {6, 8}});
  std::cout << output[0][0] << ' ' << output[0][1] << '\n';  // 4 6
}
