#pragma once

#include <memory>

#include "heed/cache_shape.hpp"
#include "heed/detail/export.hpp"
#include "heed/detail/tensor.hpp"
#include "heed/options.hpp"

namespace heed::detail {

class PageList;

// The compiled part of KvCache.
class CacheStore {
 public:
  HEED_API CacheStore(Type type, const CacheShape& shape);
  HEED_API CacheStore(const CacheStore& other);
  HEED_API CacheStore(CacheStore&& other) noexcept;
  // One noexcept operator that took a value would make GCC declare the copy assignment of its owners noexcept too.
  CacheStore& operator=(const CacheStore& other) { return *this = CacheStore(other); }
  HEED_API CacheStore& operator=(CacheStore&& other) noexcept;
  HEED_API ~CacheStore();

  Type type() const { return type_; }
  const CacheShape& shape() const { return shape_; }      // with value_width set
  const PageList* pages() const { return pages_.get(); }  // null until it needs memory

  HEED_API Index size() const;
  HEED_API Index held() const;  // the tokens that a window has not dropped
  HEED_API Index capacity() const;
  HEED_API void reserve(Index tokens);
  HEED_API void truncate(Index size);

  // An append in two steps, for a caller that may yet fail. Staged tokens can be attended to, and abandon() leaves the
  // cache exactly as it was before them. Neither it nor commit() throws, and with nothing staged they do nothing.
  HEED_API void stage(const Tensor& keys, const Tensor& values);
  HEED_API void commit();
  HEED_API void abandon();

  // held() × (kv_heads·width) each, or absent.
  HEED_API void read(Index entry, const Tensor& keys, const Tensor& values) const;

  HEED_API Index output_width(const Tensor& queries) const;
  HEED_API void attend(const Tensor& queries, const Options& options, const Tensor& output) const;

 private:
  PageList& own_pages();

  Type type_;
  CacheShape shape_;
  std::unique_ptr<PageList> pages_;
};

// The caller's list of pointers to caches, read where it lies.
struct CacheList {
  const void* list;
  Index count;
  const CacheStore* (*at)(const void* list, Index index);  // null for a null pointer
};

HEED_API Index output_width(const CacheList& caches, const Tensor& queries);
HEED_API void attend_caches(const CacheList& caches, const Tensor& queries, const Options& options,
                            const Tensor& output);

}  // namespace heed::detail
