// heed behind a C interface, built as a user builds it: with no compiler flags.
#include <cmath>
#include <heed/attention.hpp>
#include <heed/multi_head_attention.hpp>
#include <heed/vectors.hpp>
#include <memory>
#include <string>
#include <vector>

#include "call.hpp"
#include "job.hpp"
#include "rows.hpp"

namespace bench {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <typename Scalar>
heed::View<Scalar> view(const Tensor& tensor) {
  return {static_cast<Scalar*>(tensor.data), tensor.shape, tensor.strides};
}

// For a float tensor whose heads lie side by side.
Eigen::Map<Matrix> matrix(const Tensor& tensor) {
  return {tensor.head<float>(0), tensor.tokens(), tensor.heads() * tensor.features()};
}

template <typename Scalar>
std::vector<Scalar> list(const Tensor& tensor) {
  return {tensor.head<Scalar>(0), tensor.head<Scalar>(0) + tensor.features()};
}

// Options, with the pool that they borrow.
struct Settings {
  std::shared_ptr<heed::ThreadPool> pool;
  heed::Options options;

  explicit Settings(const Call& call) {
    options.heads = call.queries.heads();
    options.kv_heads = call.keys.heads();
    options.causal = call.causal != 0;
    options.softcap = call.softcap;
    options.dropout = call.dropout;
    options.key_lengths = list<heed::Index>(call.key_lengths);
    options.query_lengths = list<heed::Index>(call.query_lengths);
    options.query_starts = list<heed::Index>(call.query_starts);
    options.key_starts = list<heed::Index>(call.key_starts);
    options.alibi_slopes = list<double>(call.alibi_slopes);
    options.sinks = list<double>(call.sinks);
    if (!std::isnan(call.scale)) options.scale = call.scale;
    if (call.at_end != 0) options.query_offset = heed::at_end;
    if (call.window_left >= 0) options.window_left = call.window_left;
    if (call.window_right >= 0) options.window_right = call.window_right;
    if (call.mask) options.mask = view<bool>(call.mask);
    if (call.bias && call.bias.element == Element::kFloat) options.bias = view<float>(call.bias);
    if (call.bias && call.bias.element == Element::kDouble) options.bias = view<double>(call.bias);
    if (call.fast != 0) options.precision = heed::Precision::kFast;
    if (call.padding_score != 0) {
      const heed::Index padded = call.queries.tokens() * 3 / 4;
      options.score_function = {
          [padded, value = call.padding_score](auto score, heed::Index, heed::Index, heed::Index query, heed::Index) {
            return query < padded ? score : static_cast<decltype(score)>(value);
          },
          [padded](auto, heed::Index, heed::Index, heed::Index query, heed::Index) { return query < padded ? 1 : 0; }};
    }
    if (call.threads > 1) {
      pool = std::make_shared<heed::ThreadPool>(call.threads);
      options.executor = pool.get();
    }
  }
};

template <typename Scalar, typename Stored = Scalar>
Job* forward_job(const Call& call) {
  return new Job{[output = view<Scalar>(call.output), q = view<Scalar>(call.queries), k = view<Stored>(call.keys),
                  v = view<Stored>(call.values),
                  settings = Settings(call)] { heed::attention_into(output, q, k, v, settings.options); }};
}

template <typename Scalar>
Job* backward_job(const Call& call) {
  heed::GradientViews<Scalar> gradients{view<Scalar>(call.query_gradient), view<Scalar>(call.key_gradient),
                                        view<Scalar>(call.value_gradient), view<Scalar>(call.bias_gradient),
                                        view<Scalar>(call.sink_gradient)};
  return new Job{[=, settings = Settings(call)] {
    heed::attention_backward_into(gradients, view<Scalar>(call.output_gradient), view<Scalar>(call.queries),
                                  view<Scalar>(call.keys), view<Scalar>(call.values), settings.options);
  }};
}

heed::CacheShape cache_shape(const Call& call) {
  heed::CacheShape shape;
  shape.kv_heads = call.keys.heads();
  shape.key_width = call.keys.features();
  shape.value_width = call.values.features();
  return shape;
}

template <typename Stored>
Job* cache_job(const Call& call) {
  auto cache = std::make_shared<heed::KvCache<Stored>>(cache_shape(call));
  cache->append(view<Stored>(call.keys), view<Stored>(call.values));
  return new Job{[=, settings = Settings(call)] {
    cache->attend_into(view<float>(call.output), view<float>(call.queries), settings.options);
  }};
}

}  // namespace

BENCH_EXPORT Job* prepare_views(const Call* call) {
  return guarded([&] {
    if (call->keys.element == Element::kHalf) return forward_job<float, Eigen::half>(*call);
    return call->queries.element == Element::kDouble ? forward_job<double>(*call) : forward_job<float>(*call);
  });
}

BENCH_EXPORT Job* prepare_backward(const Call* call) {
  return call->queries.element == Element::kDouble ? backward_job<double>(*call) : backward_job<float>(*call);
}

BENCH_EXPORT Job* prepare_vectors(const Call* call) {
  return rows_job(*call, [](const Rows& q, const Rows& k, const Rows& v) { return heed::attention(q, k, v); });
}

// The Eigen call that returns a new matrix.
BENCH_EXPORT Job* prepare_matrices(const Call* call) {
  auto output = std::make_shared<Matrix>();
  return new Job{[output, q = matrix(call->queries), k = matrix(call->keys), v = matrix(call->values),
                  settings = Settings(*call)] { *output = heed::attention(q, k, v, settings.options); },
                 [output, call = *call] { matrix(call.output) = *output; }};
}

// Forward and backward through the Eigen calls, which allocate their results.
BENCH_EXPORT Job* prepare_training(const Call* call) {
  struct Results {
    heed::State<Matrix> state;
    heed::Gradients<Matrix> gradients;
  };
  auto results = std::make_shared<Results>();
  return new Job{[results, q = matrix(call->queries), k = matrix(call->keys), v = matrix(call->values),
                  upstream = matrix(call->output_gradient), settings = Settings(*call)] {
                   *results = {};
                   results->state = heed::attention_state(q, k, v, settings.options);
                   results->gradients = heed::attention_backward(upstream, q, k, v, results->state, settings.options);
                 },
                 [results, call = *call] {
                   matrix(call.output) = results->state.output;
                   matrix(call.query_gradient) = results->gradients.queries;
                   matrix(call.key_gradient) = results->gradients.keys;
                   matrix(call.value_gradient) = results->gradients.values;
                 }};
}

// The queries, as tokens, through a layer that attends to a cache of the call's keys and values. The layer multiplies
// by identity matrices, which costs what any weights do, and leaves a result that can be checked.
BENCH_EXPORT Job* prepare_layer(const Call* call) {
  heed::LayerShape shape;
  shape.heads = call->queries.heads();
  shape.kv_heads = call->keys.heads();
  shape.width = shape.heads * call->queries.features();
  auto layer = std::make_shared<heed::MultiHeadAttention<float>>(shape);
  for (auto* projection : layer->parameters().all()) projection->weight.setIdentity();
  auto cache = std::make_shared<heed::KvCache<float>>(cache_shape(*call));
  cache->append(view<float>(call->keys), view<float>(call->values));
  return new Job{[=, tokens = matrix(call->queries), call = *call, settings = Settings(*call)] {
    layer->append(*cache, tokens, tokens, settings.options.executor);
    cache->truncate(call.keys.tokens());
    matrix(call.output) = layer->attend(*cache, tokens, settings.options);
  }};
}

// Float queries against a cache that holds the call's keys and values.
BENCH_EXPORT Job* prepare_cache(const Call* call) {
  return guarded([&] {
    if (call->keys.element == Element::kHalf) return cache_job<Eigen::half>(*call);
    return call->keys.element == Element::kBfloat16 ? cache_job<Eigen::bfloat16>(*call) : cache_job<float>(*call);
  });
}

BENCH_EXPORT heed::KvCache<float>* cache_create(const Call* call) {
  return guarded([&] { return new heed::KvCache<float>(cache_shape(*call)); });
}

BENCH_EXPORT heed::KvCache<float>* cache_step(heed::KvCache<float>* cache, const Call* call) {
  return guarded([&] {
    cache->append(view<float>(call->keys), view<float>(call->values));
    cache->attend_into(view<float>(call->output), view<float>(call->queries), Settings(*call).options);
    return cache;
  });
}

BENCH_EXPORT void cache_release(const heed::KvCache<float>* cache) { delete cache; }

BENCH_EXPORT const char* instruction_set() {
  static const std::string name(heed::instruction_set());
  return name.c_str();
}

BENCH_EXPORT const char* toolchain() { return BENCH_TOOLCHAIN; }

}  // namespace bench
