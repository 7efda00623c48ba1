// Requests join and leave a batch. All are forks of one prompt, which is stored once, and read once in each step.
// Random numbers stand in for a model's projections.
#include <heed/attention.hpp>
#include <iostream>
#include <list>
#include <vector>

namespace {

constexpr heed::Index kHeads = 8, kKeyHeads = 2, kWidth = 64;
using Cache = heed::KvCache<Eigen::half>;

struct Request {
  int number;
  Cache cache;
  int tokens_left;
};

void append_tokens(Cache& cache, heed::Index count) {
  cache.append(Eigen::MatrixXf::Random(count, kKeyHeads * kWidth), Eigen::MatrixXf::Random(count, kKeyHeads * kWidth));
}

}  // namespace

int main() {
  Cache prompt({.kv_heads = kKeyHeads, .key_width = kWidth});
  append_tokens(prompt, 2000);

  heed::ThreadPool pool;
  std::list<Request> batch;
  for (int step = 0; step < 6 || !batch.empty(); ++step) {
    if (step < 6) batch.push_back({step, prompt, 9 - step % 3 * 3});

    // A request that has just joined brings the 20 tokens of its question, and the others one token each.
    heed::Options options{.causal = true, .executor = &pool, .query_starts = {0}};
    std::vector<const Cache*> caches;
    for (Request& request : batch) {
      const heed::Index count = request.number == step ? 20 : 1;
      append_tokens(request.cache, count);
      caches.push_back(&request.cache);
      options.query_starts.push_back(options.query_starts.back() + count);
    }
    const Eigen::MatrixXf queries = Eigen::MatrixXf::Random(options.query_starts.back(), kHeads * kWidth);
    const Eigen::MatrixXf output = heed::attend_all(caches, queries, options);
    std::cout << "step " << step << ": " << output.rows() << " tokens of " << batch.size() << " requests\n";

    batch.remove_if([](Request& request) { return --request.tokens_left == 0; });  // frees their own pages
  }
}
