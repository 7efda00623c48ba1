#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "heed/detail/tensor.hpp"
#include "heed/options.hpp"

namespace heed {

struct CacheShape {
  detail::NameTheFields name_the_fields = {};

  Index kv_heads = 1;
  Index key_width = 0;                    // of one head
  std::optional<Index> value_width = {};  // of one head; as key_width if unset
  Index batch = 1;
  std::optional<Index> window = {};  // the widest window_left that will be asked for; older tokens are dropped
};

namespace detail {

// The compiled part of KvCache. Keys and values are each [batch, kv_heads, capacity, width].
class CacheStore {
 public:
  CacheStore(Type type, const CacheShape& shape);
  CacheStore(const CacheStore& other);
  CacheStore(CacheStore&& other) noexcept;
  CacheStore& operator=(CacheStore other) noexcept;
  ~CacheStore() = default;

  Index size() const { return size_; }
  Index capacity() const;
  void reserve(Index tokens);
  void truncate(Index size);
  void append(const Tensor& keys, const Tensor& values);
  Index output_width(const Tensor& queries) const;
  void attend(const Tensor& queries, const Options& options, const Tensor& output) const;

 private:
  struct Release {
    void operator()(std::byte* bytes) const;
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

}  // namespace detail
}  // namespace heed
