// The tokens of one cache, in pages that it shares with its copies.
#pragma once

#include <optional>
#include <vector>

#include "cache/page_pool.hpp"
#include "heed/cache_shape.hpp"

namespace heed::detail {

// A page never changes under a cache that can see the change. Its last page, the tail, is written in place only if the
// cache holds it alone, or has not gone back since it did: then every copy ends before the rows that are written.
class PageList {
 public:
  // Any size this close to the greatest so far can be returned to, with nothing lost.
  static constexpr Index kRollbackTokens = kPageTokens;

  // The shape is checked, and has a value_width.
  PageList(Type type, const CacheShape& shape);
  PageList(const PageList& other);
  PageList& operator=(const PageList&) = delete;
  ~PageList();

  const PageTable& table() const { return table_; }

  Index capacity() const;
  void reserve(Index tokens);
  void truncate(Index size);  // to fewer tokens

  // Adds tokens, [batch, kv_heads, count, width], and keeps all that is needed to take them back. Then commit() or
  // abandon() must come before any other change. If it throws, it has abandoned them.
  void stage(const Tensor& keys, const Tensor& values);
  void commit();
  void abandon();

  // The tokens held, the global ones first.
  enum class Part { keys, values };
  void read(Part part, Index head, const Matrix& to) const;

 private:
  // What must be at hand so that nothing is allocated.
  struct Room {
    PagePool::Counts spares;
    Index slots;
  };
  // A quantised page as it was before, for returning into it.
  struct Original {
    Page page;
    Index number = 0;
  };
  struct Undo {
    Index size, slots;
    Page tail;
    Original original;
  };

  Index size() const { return table_.size; }
  Index global_keys() const { return table_.dropped.begin; }
  Index slots() const { return static_cast<Index>(pages_.size()); }
  Page tail() const { return table_.size % kPageTokens != 0 ? pages_.back() : Page{}; }
  bool can_write_tail() const;
  bool slides(Index tokens) const { return window_ && tokens > *window_; }
  Room room_for(Index tokens) const;
  bool has(const Room& room) const;
  void make(const Room& room);
  void free_spares();

  void copy_rows(Part part, Page page, Index head, Range rows, const Matrix& to) const;
  void replace_tail();
  void seal_last_page();
  void keep_slots(Index count);
  void drop_before(Index position);

  PageTable table_;  // points into pages_
  bool quantises_;
  Index batch_, kv_heads_;
  std::optional<Index> window_;

  PagePool pool_;
  std::vector<Page> pages_;
  Index reserved_ = 0;
  bool owns_tail_ = false;
  Original original_;  // of the last full page
  std::optional<Undo> undo_;
};

}  // namespace heed::detail
