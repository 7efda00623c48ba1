// Linear layers, and one token through MultiHeadAttention, for layers.py.
#include <heed/linear.hpp>
#include <heed/multi_head_attention.hpp>
#include <heed/thread_pool.hpp>
#include <memory>
#include <vector>

#include "job.hpp"

using bench::Job;
using heed::Index;
using Rows = heed::MultiHeadAttention<float>::Matrix;

// Runs `layers` layers in turn, each with its own copy of the weights. Arrays are dense and row-major.
BENCH_EXPORT Job* prepare_linear(float* y, const float* x, const float* weight, Index rows, Index inputs, Index outputs,
                                 Index layers, Index format, Index precision) {
  return bench::guarded([&] {
    heed::LinearOptions options;
    options.weights = static_cast<heed::WeightFormat>(format);
    options.precision = static_cast<heed::Precision>(precision);
    std::vector<heed::Linear> stack;
    for (Index i = 0; i < layers; ++i) stack.emplace_back(Eigen::Map<const Rows>(weight, outputs, inputs), options);
    return new Job{[=] {
      for (const heed::Linear& layer : stack) {
        layer.forward_into(Eigen::Map<Rows>(y, rows, outputs), Eigen::Map<const Rows>(x, rows, inputs));
      }
    }};
  });
}

// Decodes the token x after `cached` copies of it, and takes it back.
BENCH_EXPORT Job* prepare_token(float* y, const float* x, Index width, Index cached, Index threads) {
  return bench::guarded([&] {
    heed::LayerShape shape;
    shape.width = width;
    shape.heads = width / 64;
    const heed::MultiHeadAttention<float> layer(shape);
    const Rows token = Eigen::Map<const Rows>(x, 1, width);
    heed::KvCache<float> cache(layer.cache_shape());
    layer.append(cache, token.replicate(cached, 1), token.replicate(cached, 1));
    return new Job{[=, pool = std::make_shared<heed::ThreadPool>(threads)]() mutable {
      heed::Options options;
      options.executor = pool.get();
      Eigen::Map<Rows>(y, 1, width) = layer.decode(cache, token, options);
      cache.truncate(cached);
    }};
  });
}
