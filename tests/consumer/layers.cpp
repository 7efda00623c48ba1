// A user's program, in C++17, that links heed::heed for attention and for a layer.
#include <heed/attention.hpp>
#include <heed/linear.hpp>

int main() {
  const Eigen::MatrixXf weights = Eigen::MatrixXf::Random(24, 16), x = Eigen::MatrixXf::Random(1, 16);
  const Eigen::MatrixXf values = heed::Linear(weights).forward(x);
  // The only key gets all the weight.
  return heed::attention(x, x, values).isApprox(x * weights.transpose(), 1e-4F) ? 0 : 1;
}
