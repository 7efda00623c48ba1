#include <heed/attention.hpp>
#include <iostream>

int main() {
  // 512 tokens. Each row holds a token's query, key and value: 12 heads of 64 features each.
  const Eigen::MatrixXf qkv = Eigen::MatrixXf::Random(512, 3 * 768);

  heed::ThreadPool pool;
  const Eigen::MatrixXf output = heed::attention(qkv.leftCols(768), qkv.middleCols(768, 768), qkv.rightCols(768),
                                                 {.heads = 12, .causal = true, .executor = &pool});
  std::cout << output.rows() << " x " << output.cols() << '\n';  // 512 x 768
}
