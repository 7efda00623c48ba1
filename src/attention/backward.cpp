// Checks a backward call, and cuts it into tasks that never write the same gradient at the same time.
#include <cmath>
#include <vector>

#include "attention/exact.hpp"
#include "attention/forward.hpp"
#include "attention/tasks.hpp"
#include "base/errors.hpp"
#include "base/tensors.hpp"
#include "kernels/table.hpp"

namespace heed::detail {
namespace {

constexpr Index kEnoughPieces = 8;
constexpr Index kPieceTokens = 512;  // the fewest queries or keys that are worth a piece of their own

Axes shape_of(const Tensor& t) { return {t.shape[0], t.shape[1], t.shape[2], t.shape[3]}; }

GradientOutputs checked_gradients(const Problem& problem, const Tensor& d_output, const GradientOutputs& gradients) {
  const Options& options = *problem.options;
  const Type type = problem.queries.type;
  if (options.score_function && !problem.scoring.function->has_derivative()) {
    refuse("gradients need the derivative of score_function: give it as {function, derivative}");
  }
  if (given(gradients.bias) && !options.bias) refuse("the gradient of bias is wanted, but there is no bias");
  if (given(gradients.sinks) && options.sinks.empty())
    refuse("the gradient of sinks is wanted, but there are no sinks");
  const GradientOutputs to{with_shape("the gradient of queries", gradients.queries, type, shape_of(problem.queries)),
                           with_shape("the gradient of keys", gradients.keys, type, shape_of(problem.keys)),
                           with_shape("the gradient of values", gradients.values, type, shape_of(problem.values)),
                           with_shape("the gradient of bias", gradients.bias, type, shape_of(tensor_in(options.bias))),
                           with_shape("the gradient of sinks", gradients.sinks, type, {1, problem.heads, 1, 1})};
  check_disjoint({{"the gradient of queries", to.queries},
                  {"the gradient of keys", to.keys},
                  {"the gradient of values", to.values},
                  {"the gradient of bias", to.bias},
                  {"the gradient of sinks", to.sinks}},
                 {{"dOut", d_output},
                  {"queries", problem.queries},
                  {"keys", problem.keys},
                  {"values", problem.values},
                  {"mask", problem.mask},
                  {"bias", problem.bias},
                  {"the state's output", problem.outputs.output},
                  {"the state's maximum", problem.outputs.maximum},
                  {"the state's sum", problem.outputs.sum}});
  return to;
}

// The backward pass recomputes the scores on tiles. The decoding kernel rounds them differently, which shows in the
// weights once they are large.
bool fits_the_tiles(const Problem& problem) {
  constexpr double kLargeScore = 16;
  if (path_for(problem) == Path::tiles) return true;
  for (Index index = 0; index < problem.sequences * problem.heads; ++index) {
    const Head head = head_of(problem, index / problem.heads, index % problem.heads);
    for (Index i = 0; i < head.maximum.rows; ++i) {
      if (read(head.sum, i, 0) > 0 && std::abs(read(head.maximum, i, 0)) > kLargeScore) return false;
    }
  }
  return true;
}

// Returns the memory that problem.outputs then points into.
std::vector<double> recompute_state(Problem& problem) {
  const Axes shape = shape_of(problem.gradients.d_output);
  const Axes column{shape[0], shape[1], shape[2], 1};
  const Index rows = shape[0] * shape[1] * shape[2];
  const Type type = problem.queries.type;
  const Index output_size = divide_up(rows * shape[3] * bytes_of(type), sizeof(double));
  std::vector<double> memory(static_cast<std::size_t>(2 * rows + output_size));
  problem.outputs = {dense_tensor(type, memory.data() + 2 * rows, shape),
                     dense_tensor(Type::float64, memory.data(), column),
                     dense_tensor(Type::float64, memory.data() + rows, column)};
  run_forward(problem, Path::tiles);
  return memory;
}

void run_exact(const Problem& problem, const Task& task) {
  for (Index index = task.heads.begin; index < task.heads.end; ++index) {
    const Head head = head_of(problem, task.sequence, index);
    const HeadGradients gradients = head_gradients_of(problem, task.sequence, index);
    for (Index i = task.queries.begin; i < smaller(task.queries.end, head.queries.rows); ++i) {
      exact_backward(head, gradients, i, task.keys);
    }
  }
}

// Sequences and key heads are independent, unless they share the gradient of a bias. Where that gives few tasks,
// queries and keys are each cut into p pieces, and round r pairs query piece i with key piece (i + r) mod p.
void run_backward(const Problem& problem) {
  const Kernels& kernels = kernels_for(problem.queries.type);
  const Kernel& kernel = kernels.backward;
  const Tensor& bias = problem.gradients.bias;
  const auto shared_along = [&](int axis) { return given(bias) && bias.strides[axis] == 0; };
  const Index sequences_each = shared_along(0) ? problem.sequences : 1;
  const Index heads_each = shared_along(1) ? problem.heads : problem.heads / problem.kv_heads;
  const Index groups = problem.heads / heads_each;
  const Index units = problem.sequences / sequences_each * groups;
  const Index most_pieces =
      shared_along(2) && shared_along(3) ? 1 : smaller(problem.most_queries, problem.most_keys) / kPieceTokens;
  const Index pieces = larger(1, smaller(divide_up(kEnoughPieces, units), most_pieces));
  const Index piece_queries = round_up(divide_up(problem.most_queries, pieces), kernels.block_queries);
  const Index piece_keys = round_up(divide_up(problem.most_keys, pieces), kTileKeys);
  const Index scratch_bytes = kernel.scratch_bytes(problem, {0, {0, heads_each}, {0, piece_queries}, {0, piece_keys}});

  for (Index round = 0; round < pieces; ++round) {
    run_tasks(problem, units * pieces, scratch_bytes, [&](Index index, void* scratch) {
      const Index unit = index / pieces;
      Task task{0, Range{0, problem.heads}.piece(unit % groups, heads_each),
                Range{0, problem.most_queries}.piece(index % pieces, piece_queries),
                Range{0, problem.most_keys}.piece((index + round) % pieces, piece_keys)};
      for (Index i = 0; i < sequences_each; ++i) {
        task.sequence = unit / groups * sequences_each + i;
        problem.is_extreme ? run_exact(problem, task) : kernel.run(problem, task, scratch);
      }
    });
  }
}

void add_up_sink_terms(const Tensor& terms, const Tensor& sinks) {
  for (Index head = 0; head < terms.shape[1]; ++head) {
    long double sum = 0;
    for (Index batch = 0; batch < terms.shape[0]; ++batch) {
      for (Index i = 0; i < terms.shape[2]; ++i) sum += read(matrix_of(terms, batch, head), i, 0);
    }
    write(matrix_of(sinks, 0, head), 0, 0, sum);
  }
}

}  // namespace

void differentiate(const Tensor& d_output, const Inputs& inputs, const Options& options, const Outputs& saved,
                   const GradientOutputs& gradients) {
  Problem problem = make_problem(inputs, options);
  const Axes rows = shape_of(problem.queries);
  const Axes output_shape{rows[0], rows[1], rows[2], problem.value_width};
  GradientTensors& tensors = problem.gradients;
  tensors.d_output = with_shape("dOut", d_output, problem.queries.type, output_shape);
  problem.outputs = shaped_outputs(problem, saved, "the state's output");
  const GradientOutputs to = checked_gradients(problem, tensors.d_output, gradients);
  tensors.queries = to.queries;
  tensors.keys = to.keys;
  tensors.values = to.values;
  Tensor bias = to.bias;
  bias.form = given(bias) ? Form::view : Form::absent;
  tensors.bias = broadcast_over_scores("the gradient of bias", bias, problem);

  const DefaultFloatModes modes;
  std::vector<double> state, sink_terms;
  if (!given(saved.output) || !fits_the_tiles(problem)) state = recompute_state(problem);
  if (given(to.sinks)) {
    sink_terms.resize(static_cast<std::size_t>(rows[0] * rows[1] * rows[2]));
    tensors.sink_terms = dense_tensor(Type::float64, sink_terms.data(), {rows[0], rows[1], rows[2], 1});
  }
  for (const Tensor* gradient : {&to.queries, &to.keys, &to.values, &to.bias}) fill_zero(*gradient);
  if (problem.most_queries > 0 && problem.most_keys > 0) run_backward(problem);
  add_up_sink_terms(tensors.sink_terms, to.sinks);
}

}  // namespace heed::detail
