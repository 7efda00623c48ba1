#include <array>

#include "cache/walk.hpp"
#include "heed/attention.hpp"
#include "support/checks.hpp"
#include "support/eigen.hpp"

namespace heed::test {
namespace {

using Eigen::MatrixXf;
using Pointers = std::vector<const KvCache<>*>;

// A prompt, two conversations that follow it, and four beams of each. `apart` holds the same and shares nothing.
struct Family {
  Family() {
    KvCache prompt({.kv_heads = 2, .key_width = 16});
    grow(prompt, 2100);
    for (const Index turn : {70, 200}) {
      KvCache conversation = prompt;
      grow(conversation, turn);
      for (const Index own : {0, 1, 30, 90}) grow(forks.emplace_back(conversation), own);
    }
    for (const KvCache<>& fork : forks)
      apart.emplace_back(CacheShape{.kv_heads = 2, .key_width = 16}).append(fork.keys(), fork.values());
  }

  void grow(KvCache<>& cache, Index count) {
    cache.append(normal_matrix(count, 32, random), normal_matrix(count, 32, random));
  }

  static Pointers pointers(const std::vector<KvCache<>>& caches) {
    Pointers result;
    for (const KvCache<>& cache : caches) result.push_back(&cache);
    return result;
  }

  Random random{5};
  std::vector<KvCache<>> forks, apart;
};

}  // namespace

TEST_CASE("a random walk over many caches, whose copies go on to other threads") {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    walk({.seed = seed, .threads = 3});
  }
}

TEST_CASE("each cache of a call sees its own tokens") {
  KvCache<double> three({.key_width = 1}), seven = three;
  for (KvCache<double>* cache : {&three, &seven}) {
    const Index count = cache == &three ? 3 : 7;
    cache->append(Eigen::VectorXd::Zero(count), Eigen::VectorXd::Ones(count));
    cache->append(Eigen::VectorXd::Zero(1), Eigen::VectorXd::Constant(1, 9));
  }
  CHECK(attend_all(std::array{&three, &seven}, Eigen::VectorXd::Zero(2), {.causal = true}) ==
        Eigen::Vector2d(12.0 / 4, 16.0 / 8));
}

TEST_CASE("sharing at several depths changes no option's result, and threads change no bit") {
  Family family;
  const MatrixXf Q = normal_matrix(8, 8 * 16, family.random);
  const auto by_sequence = [](auto score, Index sequence, Index head, Index, Index key) {
    return score + static_cast<decltype(score)>((sequence + head + key) % 3);
  };
  ThreadPool pool(3);
  Workspace workspace;
  for (Options options :
       {Options{},
        {.scale = 1e-30},
        {.causal = true, .window_left = 300, .global_keys = 20},
        {.key_lengths = {0, 64, 100, 2100, 2300, 5, 2330, 2390}, .query_lengths = {1, 1, 0, 1, 1, 1, 1, 1}},
        {.causal = true, .query_starts = {0, 3, 3, 4, 4, 4, 6, 7, 8}},
        {.dropout = 0.3, .dropout_seed = 0},
        {.score_function = by_sequence}}) {
    const MatrixXf shared = attend_all(Family::pointers(family.forks), Q, options);
    CHECK(matrix_distance(shared, attend_all(Family::pointers(family.apart), Q, options)) <= kFloatError);
    options.executor = &pool;
    options.workspace = &workspace;
    CHECK(attend_all(Family::pointers(family.forks), Q, options) == shared);
  }
}

TEST_CASE("fast precision stays within its bound on shared pages") {
  Family family;
  const MatrixXf Q = normal_matrix(8, 16 * 16, family.random), full = attend_all(Family::pointers(family.forks), Q);
  const MatrixXf fast = attend_all(Family::pointers(family.forks), Q, {.precision = Precision::kFast});
  CHECK((fast - full).norm() < 4e-4 * full.norm());
}

TEST_CASE("a shared page meets all its queries in one visit") {
  Family family;
  std::vector<Index> visits;  // to two keys of the prompt, by each sequence
  const auto note = [&](auto score, Index sequence, Index head, Index, Index key) {
    if (head == 0 && (key == 0 || key == 640)) visits.push_back(key + sequence);
    return score;
  };
  attend_all(Family::pointers(family.forks), MatrixXf::Ones(8, 32), {.score_function = note});
  REQUIRE(visits.size() == 16);
  CHECK(std::is_sorted(visits.begin(), visits.end()));
}

TEST_CASE("what one fork holds reaches no other, and scores beyond double still merge") {
  KvCache<double> first({.key_width = 1});
  first.append(Eigen::VectorXd::Constant(100, 1e200), Eigen::VectorXd::Ones(100));
  KvCache<double> shorter = first, spoiled = first;
  shorter.truncate(90);
  first.append(Eigen::VectorXd::Constant(1, 2e200), Eigen::VectorXd::Constant(1, 7));
  spoiled.append(Eigen::VectorXd::Constant(1, kNaN), Eigen::VectorXd::Constant(1, kNaN));
  const Eigen::VectorXd output =
      attend_all(std::array{&spoiled, &shorter, &first}, Eigen::VectorXd::Constant(3, 1e200));
  CHECK(std::isnan(output[0]));
  CHECK(output.tail(2) == Eigen::Vector2d(1, 7));
}

TEST_CASE("attend_all names what is wrong with its caches and rows") {
  const KvCache one({.key_width = 2}), wider({.key_width = 4}), windowed({.key_width = 2, .window = 3}),
      batched({.key_width = 2, .batch = 2});
  const MatrixXf Q = MatrixXf::Ones(2, 4);
  check_refused([&] { attend_all(Pointers{&one, nullptr}, Q); }, "caches[1] is a null pointer");
  check_refused([&] { attend_all(Pointers{&one, &wider}, Q); }, "key_width is 4 in caches[1], and 2");
  check_refused([&] { attend_all(Pointers{&one, &windowed}, Q); }, "window is 3 in caches[1], and unset");
  check_refused([&] { attend_all(Pointers{&batched, &batched}, Q); }, "batch of 2");
  check_refused([&] { attend_all(Pointers{&one}, Q); }, "1 caches, but 2 rows");
  check_refused([&] { attend_all(Pointers{}, Q); }, "0 caches, but 2 rows");
  check_refused([&] { attend_all(Pointers{&one, &one}, Q, {.query_starts = {0, 2}}); }, "2 caches need 3");
  check_refused(
      [&] {
        attend_all(Pointers{&one, &one}, Q, {.query_starts = {0, 1, 3}});
      },
      "query_starts runs from 0 to 3");
  check_refused([&] { attend_all(Pointers{&one, &one}, Q, {.key_starts = {0, 0, 0}}); }, "key_starts");
  check_refused([&] { attend_all(Pointers{&one, &one}, Q, {.key_lengths = {0, 1}}); }, "key_lengths[1]");
  CHECK(attend_all(Pointers{}, MatrixXf(0, 4)).rows() == 0);
  CHECK(attend_all(Pointers{&one, &one}, Q) == MatrixXf::Zero(2, 4));
}

}  // namespace heed::test
