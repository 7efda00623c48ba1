#include <heed/attention.hpp>
#include <heed/vectors.hpp>
#include <iostream>

int main() {
  // Zero queries and keys weigh all visible keys alike, so query i gets the mean of the values 0 to i.
  const Eigen::MatrixXf zeros = Eigen::MatrixXf::Zero(300, 16);
  const Eigen::VectorXf values = Eigen::VectorXf::LinSpaced(300, 0, 299);
  heed::ThreadPool pool(2);
  heed::Options options;
  options.causal = true;
  options.executor = &pool;
  const Eigen::MatrixXf output = heed::attention(zeros, zeros, values, options);

  const bool right = ((output - values / 2).array().abs() < 1e-3F).all() &&
                     heed::attention({{1, 0}}, {{1, 0}, {1, 0}}, {{2, 4}, {6, 8}}) == heed::Rows{{4, 6}};
  std::cout << (right ? "right" : "WRONG") << " results on " << heed::instruction_set() << '\n';
  return right ? 0 : 1;
}
