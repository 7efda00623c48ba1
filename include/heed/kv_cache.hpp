#pragma once

#include <type_traits>

#include "heed/cache_shape.hpp"
#include "heed/detail/cache_store.hpp"
#include "heed/detail/eigen.hpp"
#include "heed/options.hpp"
#include "heed/view.hpp"

namespace heed {

// The keys and values of the tokens so far, stored as T: float, double, Eigen::half or Eigen::bfloat16.
// A 16-bit cache also takes float keys, values and queries. Copies are deep, for beam search.
// A call that throws changes nothing, and const calls may run concurrently.
template <class T = float>
class KvCache {
  static_assert(detail::kHasKernels<T>, "heed: a cache holds float, double, Eigen::half or Eigen::bfloat16");

 public:
  explicit KvCache(const CacheShape& shape) : store_(detail::kTypeOf<T>, shape) {}

  Index size() const { return store_.size(); }          // tokens appended, those that left the window included
  Index capacity() const { return store_.capacity(); }  // tokens that can be held at once without allocating
  void reserve(Index tokens) { store_.reserve(tokens); }
  void truncate(Index size) { store_.truncate(size); }  // with a window, only within the last append, or to 0
  void clear() { store_.truncate(0); }

  // K: tokens × (kv_heads·key_width), V: tokens × (kv_heads·value_width).
  template <class Keys, class Values>
  void append(const Eigen::DenseBase<Keys>& K, const Eigen::DenseBase<Values>& V) {
    detail::check_scalars<typename Keys::Scalar, T>();
    detail::check_scalars<typename Values::Scalar, T>();
    store_.append(detail::tensor_of(detail::stored(K)), detail::tensor_of(detail::stored(V)));
  }

  // k: [batch, kv_heads, tokens, key_width], v: [batch, kv_heads, tokens, value_width].
  template <class Key, class Value>
  void append(View<Key> k, View<Value> v) {
    detail::check_scalars<Key, T>();
    detail::check_scalars<Value, T>();
    store_.append(detail::tensor_of(k), detail::tensor_of(v));
  }

  // Q: n × (heads·key_width); the head counts follow from the shapes. Returns n × (heads·value_width).
  // query_offset defaults to at_end and window_left to the cache's window. A mask or bias spans size() keys.
  template <class Queries>
  detail::ResultFor<Queries> attend(const Eigen::DenseBase<Queries>& Q, const Options& options = {}) const {
    const auto& queries = detail::stored(Q);
    detail::ResultFor<Queries> output(Q.rows(), store_.output_width(detail::tensor_of(queries)));
    attend_into(output, queries, options);
    return output;
  }

  template <class Output, class Queries>
  void attend_into(Output&& output, const Eigen::DenseBase<Queries>& Q, const Options& options = {}) const {
    detail::check_scalars<typename Queries::Scalar, T>();
    store_.attend(detail::tensor_of(detail::stored(Q)), options, detail::writable(output));
  }

  // q: [batch, heads, n, key_width], output: [batch, heads, n, value_width].
  template <class Result, class Query>
  void attend_into(View<Result> output, View<Query> q, const Options& options = {}) const {
    detail::check_scalars<Query, T>();
    store_.attend(detail::tensor_of(q), options, detail::writable(output));
  }

 private:
  detail::CacheStore store_;
};

}  // namespace heed
