// A user's program that has only the formula, and links nothing.
#include <heed/formula.hpp>

int main() {
  const Eigen::Matrix2d K{{1, 0}, {1, 0}}, V{{2, 4}, {6, 8}};
  const auto rows = heed::formula::attention({{1, 0}}, {{1, 0}, {1, 0}}, {{2, 4}, {6, 8}});
  const bool is_right = heed::formula::attention(K.row(0), K, V).isApprox(Eigen::RowVector2d(4, 6)) &&
                        rows == std::vector<std::vector<double>>{{4, 6}};
  return is_right ? 0 : 1;
}
