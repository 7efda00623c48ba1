// Attention over a context that is spread over MPI ranks. Each rank attends to its own keys, and rank 0 merges the
// states. With the merged state, each rank then gets the gradients of its own keys and values, and its part of the
// queries'. What travels does not grow with the number of keys.
//
//   mpirun -n 3 sharded_keys [--check] 5000 0 3000      (the number of keys on each rank)
//
// With --check, each rank also computes the whole on its own, and fails unless the two agree.
#include <mpi.h>

#include <charconv>
#include <heed/attention.hpp>
#include <iostream>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using heed::Index;
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using State = heed::State<Matrix>;

constexpr Index kQueries = 48;
constexpr Index kHeads = 4;
constexpr Index kWidth = kHeads * 32;
constexpr float kTolerance = 1e-5F;

enum class Part { queries, keys, values, d_output };

// Stands in for a model: a token's row depends on its position alone, so that each rank can make just its own.
Matrix rows_of(Part part, Index first, Index count) {
  Matrix rows(count, kWidth);
  for (Index i = 0; i < count; ++i) {
    std::mt19937_64 random(static_cast<std::uint64_t>(4 * (first + i) + static_cast<Index>(part)));
    std::uniform_real_distribution<float> uniform(-2, 2);
    for (float& x : rows.row(i)) x = uniform(random);
  }
  return rows;
}

// The last kQueries of `total` tokens attend causally to `count` keys from `first` on.
struct Share {
  Share(Index first, Index count, Index total)
      : Q(rows_of(Part::queries, total - kQueries, kQueries)),
        K(rows_of(Part::keys, first, count)),
        V(rows_of(Part::values, first, count)),
        dOut(rows_of(Part::d_output, total - kQueries, kQueries)),
        // Positions count from the share's first key.
        options{.heads = kHeads, .causal = true, .query_offset = total - kQueries - first} {}

  State forward() const { return heed::attention_state(Q, K, V, options); }
  heed::Gradients<Matrix> backward(const State& merged) const {
    return heed::attention_backward(dOut, Q, K, V, merged, options);
  }

  Matrix Q, K, V, dOut;
  heed::Options options;
};

// Calls transfer(data, count, type) for each array of a state.
template <class Transfer>
void for_each_array(State& state, Transfer transfer) {
  transfer(state.output.data(), static_cast<int>(state.output.size()), MPI_FLOAT);
  transfer(state.maximum.data(), static_cast<int>(state.maximum.size()), MPI_DOUBLE);
  transfer(state.sum.data(), static_cast<int>(state.sum.size()), MPI_DOUBLE);
}

// Merges pairwise, in log2(ranks) rounds and a fixed order. Rank 0 ends with the state over all keys.
void merge_across_ranks(State& state, int rank, int ranks) {
  for (int step = 1; step < ranks; step *= 2) {
    if (rank % (2 * step) != 0) {
      return for_each_array(state, [&](void* data, int count, MPI_Datatype type) {
        MPI_Send(data, count, type, rank - step, 0, MPI_COMM_WORLD);
      });
    }
    if (rank + step >= ranks) continue;
    State share = state;  // for its sizes
    for_each_array(share, [&](void* data, int count, MPI_Datatype type) {
      MPI_Recv(data, count, type, rank + step, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    });
    heed::merge_into(state, share);
  }
}

float distance(const Matrix& a, const Matrix& b) {
  return a.size() == 0 ? 0 : (a - b).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
}

Index parse_count(const std::string& text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0) {
    throw std::invalid_argument("not a number of keys: " + text);
  }
  return count;
}

bool run(const std::vector<std::string>& arguments, int rank, int ranks) {
  bool check = false;
  std::vector<Index> counts;
  for (const std::string& argument : arguments) {
    if (argument == "--check") {
      check = true;
    } else {
      counts.push_back(parse_count(argument));
    }
  }
  if (std::ssize(counts) != ranks) {
    throw std::invalid_argument("give a number of keys for each of the " + std::to_string(ranks) + " ranks");
  }
  const Index first = std::accumulate(counts.begin(), counts.begin() + rank, Index{0});
  const Index total = std::accumulate(counts.begin(), counts.end(), Index{0});

  const Share own(first, counts[static_cast<std::size_t>(rank)], total);
  State state = own.forward();
  merge_across_ranks(state, rank, ranks);
  for_each_array(state,
                 [](void* data, int count, MPI_Datatype type) { MPI_Bcast(data, count, type, 0, MPI_COMM_WORLD); });
  heed::Gradients<Matrix> gradients = own.backward(state);
  MPI_Allreduce(MPI_IN_PLACE, gradients.queries.data(), kQueries * kWidth, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    std::cout << total << " keys on " << ranks << " ranks\nthe last output starts "
              << state.output.bottomLeftCorner(1, 4) << "\nits query's gradient starts "
              << gradients.queries.bottomLeftCorner(1, 4) << '\n';
  }
  if (!check) return true;

  const Share whole(0, total, total);
  const State right = whole.forward();
  const heed::Gradients<Matrix> wanted = whole.backward(right);
  const Eigen::Array4f differences(distance(state.output, right.output), distance(gradients.queries, wanted.queries),
                                   distance(gradients.keys, wanted.keys.middleRows(first, own.K.rows())),
                                   distance(gradients.values, wanted.values.middleRows(first, own.K.rows())));
  std::cout << "rank " << rank << " differs from one process in the output, dQ, dK and dV by "
            << differences.transpose() << '\n';
  return (differences <= kTolerance).all();
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  try {
    const bool right = run({argv + 1, argv + argc}, rank, ranks);
    MPI_Finalize();
    return right ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "sharded_keys: " + std::string(error.what()) + '\n';
    return MPI_Abort(MPI_COMM_WORLD, 1);  // the other ranks may be waiting for this one
  }
}
