#include <heed/formula.hpp>
#include <iostream>

int main() {
  // One query, and two keys that match it equally well: the output is the mean of their values.
  const Eigen::RowVector2d Q{1, 0};
  const Eigen::Matrix2d K{{1, 0}, {1, 0}}, V{{2, 4}, {6, 8}};
  std::cout << heed::formula::attention(Q, K, V) << '\n';  // 4 6
}
