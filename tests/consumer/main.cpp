// A user's program, in C++17. It has Eigen products of its own, which must not merge with the library's.
#include <heed/attention.hpp>
#include <heed/vectors.hpp>
#include <iostream>

namespace {

bool near(const Eigen::MatrixXf& a, const Eigen::MatrixXf& b) { return ((a - b).array().abs() < 1e-3F).all(); }

// Zero queries and keys weigh all visible keys alike, so query i gets the mean of the values 0 to i.
bool is_right(Eigen::Index n) {
  const Eigen::MatrixXf zeros = Eigen::MatrixXf::Zero(n, 16);
  const Eigen::MatrixXf values = Eigen::VectorXf::LinSpaced(n, 0, static_cast<float>(n - 1));
  heed::ThreadPool pool(2);
  heed::Options options;
  options.causal = true;
  options.executor = &pool;
  options.score_function = {[](auto score, auto...) { return score + 1; }, [](auto...) { return 1; }};
  const Eigen::MatrixXf weights = heed::attention_weights(zeros, zeros, options);

  heed::CacheShape shape;
  shape.key_width = 16;
  shape.value_width = 1;
  heed::KvCache<Eigen::half> cache(shape);
  cache.append(zeros, values);

  Eigen::MatrixXf d_queries(n, 16), d_keys(n, 16), d_values(n, 1);
  const auto view = [n](auto& x) { return heed::View(x.data(), {1, 1, n, x.cols()}); };
  heed::attention_backward_into(heed::GradientViews{view(d_queries), view(d_keys), view(d_values)}, view(values),
                                view(zeros), view(zeros), view(values), options);

  return near(heed::attention(zeros, zeros, values, options), values / 2) && near(weights * values, values / 2) &&
         near(cache.attend(zeros.topRows(1)), values.bottomRows(1) / 2) &&
         near(d_values, weights.transpose() * values) &&
         near(heed::attention_backward(values, zeros, zeros, values, options).values, d_values);
}

}  // namespace

int main() {
  const bool right = is_right(20) && is_right(300) &&
                     heed::attention({{1, 0}}, {{1, 0}, {1, 0}}, {{2, 4}, {6, 8}}) == heed::Rows{{4, 6}};
  std::cout << (right ? "right" : "WRONG") << " results on " << heed::instruction_set() << '\n';
  return right ? 0 : 1;
}
