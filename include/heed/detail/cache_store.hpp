#pragma once

#include <cstddef>
#include <memory>

#include "heed/cache_shape.hpp"
#include "heed/detail/export.hpp"
#include "heed/detail/tensor.hpp"
#include "heed/options.hpp"

namespace heed::detail {

// The compiled part of KvCache. Keys and values are each [batch, kv_heads, capacity, width].
class CacheStore {
 public:
  HEED_API CacheStore(Type type, const CacheShape& shape);
  HEED_API CacheStore(const CacheStore& other);
  HEED_API CacheStore(CacheStore&& other) noexcept;
  HEED_API CacheStore& operator=(CacheStore other) noexcept;
  ~CacheStore() = default;

  Index size() const { return size_; }
  HEED_API Index capacity() const;
  HEED_API void reserve(Index tokens);
  HEED_API void truncate(Index size);
  HEED_API void append(const Tensor& keys, const Tensor& values);
  HEED_API Index output_width(const Tensor& queries) const;
  HEED_API void attend(const Tensor& queries, const Options& options, const Tensor& output) const;

 private:
  struct Release {
    HEED_API void operator()(std::byte* bytes) const;
  };
  enum class Part { keys, values };

  void swap(CacheStore& other) noexcept;
  Tensor tokens(Part part, Index begin, Index end) const;
  CacheStore with_rows(Index rows, Index first_kept) const;

  Type type_;
  CacheShape shape_;
  std::unique_ptr<std::byte, Release> bytes_;
  Index rows_ = 0;        // allocated for each head
  Index first_row_ = 0;   // the position of the token in row 0
  Index first_kept_ = 0;  // tokens before this position have left the window
  Index size_ = 0;
};

}  // namespace heed::detail
