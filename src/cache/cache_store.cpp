#include "heed/detail/cache_store.hpp"

#include <cstring>
#include <new>
#include <utility>

#include "attention/forward.hpp"
#include "attention/heads.hpp"
#include "base/errors.hpp"
#include "base/float_modes.hpp"
#include "base/tensors.hpp"
#include "kernels/table.hpp"

namespace heed::detail {
namespace {

constexpr std::align_val_t kAlignment{64};

// Row by row from the first, so `to` may be an earlier part of the same rows.
void copy_tokens(const Tensor& from, const Tensor& to) {
  const DefaultFloatModes modes;
  const auto copy = kernels_for(to.type).copy;
  for (Index batch = 0; batch < to.shape[0]; ++batch) {
    for (Index head = 0; head < to.shape[1]; ++head) copy(matrix_of(from, batch, head), matrix_of(to, batch, head));
  }
}

}  // namespace

void CacheStore::Release::operator()(std::byte* bytes) const { ::operator delete(bytes, kAlignment); }

CacheStore::CacheStore(Type type, const CacheShape& shape) : type_(type), shape_(shape) {
  shape_.value_width = shape.value_width.value_or(shape.key_width);
  if (shape.batch < 1 || shape.kv_heads < 1 || shape.key_width < 1 || *shape_.value_width < 1) {
    refuse("a KvCache's sizes must be positive, but batch is ", shape.batch, ", kv_heads ", shape.kv_heads,
           ", key_width ", shape.key_width, " and value_width ", *shape_.value_width);
  }
  if (shape.window.value_or(0) < 0) refuse("a KvCache's window is negative: ", *shape.window);
}

CacheStore::CacheStore(const CacheStore& other) : CacheStore(other.with_rows(other.rows_, other.first_kept_)) {}

CacheStore::CacheStore(CacheStore&& other) noexcept : type_(other.type_), shape_(other.shape_) { swap(other); }

CacheStore& CacheStore::operator=(CacheStore other) noexcept {
  swap(other);
  return *this;
}

void CacheStore::swap(CacheStore& other) noexcept {
  std::swap(type_, other.type_);
  std::swap(shape_, other.shape_);
  std::swap(bytes_, other.bytes_);
  std::swap(rows_, other.rows_);
  std::swap(first_row_, other.first_row_);
  std::swap(first_kept_, other.first_kept_);
  std::swap(size_, other.size_);
}

// All keys come first, then all values.
Tensor CacheStore::tokens(Part part, Index begin, Index end) const {
  const Index width = part == Part::keys ? shape_.key_width : *shape_.value_width;
  const Index before = part == Part::keys ? 0 : shape_.batch * shape_.kv_heads * rows_ * shape_.key_width;
  Tensor tensor = dense_tensor(type_, bytes_.get() + (before + (begin - first_row_) * width) * bytes_of(type_),
                               {shape_.batch, shape_.kv_heads, rows_, width});
  tensor.shape[2] = end - begin;
  return tensor;
}

// A copy with room for `rows` tokens, from position first_kept on.
CacheStore CacheStore::with_rows(Index rows, Index first_kept) const {
  const auto size = [](Index count) { return static_cast<long double>(count); };
  const long double bytes = size(rows) * size(shape_.batch) * size(shape_.kv_heads) * size(bytes_of(type_)) *
                            (size(shape_.key_width) + size(*shape_.value_width));
  if (bytes > 0x1p62L) throw std::bad_alloc();
  CacheStore copy(type_, shape_);
  copy.bytes_.reset(static_cast<std::byte*>(::operator new(static_cast<std::size_t>(bytes), kAlignment)));
  copy.rows_ = rows;
  copy.first_row_ = copy.first_kept_ = first_kept;
  copy.size_ = size_;
  for (const Part part : {Part::keys, Part::values}) {
    copy_tokens(tokens(part, first_kept, size_), copy.tokens(part, first_kept, size_));
  }
  return copy;
}

// With a window, half the rows are slack: the kept tokens move to the front only after as many have been appended.
Index CacheStore::capacity() const { return shape_.window ? rows_ / 2 : rows_; }

void CacheStore::reserve(Index tokens) {
  if (tokens < 0) refuse("cannot reserve ", tokens, " tokens");
  if (tokens <= capacity()) return;
  const Index held = larger(smaller(tokens, Index{1} << 61), size_ - first_kept_);
  *this = with_rows(shape_.window ? 2 * held : held, first_kept_);
}

void CacheStore::truncate(Index size) {
  if (size < 0 || size > size_) refuse("cannot truncate a KvCache of ", size_, " tokens to ", size);
  if (size > 0 && first_kept_ > 0 && size - *shape_.window < first_kept_) {
    refuse("cannot truncate to ", size, " tokens: the window of ", *shape_.window, " has dropped those before ",
           first_kept_);
  }
  size_ = size;
  if (size == 0) first_row_ = first_kept_ = 0;
}

void CacheStore::append(const Tensor& keys, const Tensor& values) {
  const Index count = keys.shape[2];
  const Tensor new_keys = with_shape("keys", keys, keys.type, {shape_.batch, shape_.kv_heads, count, shape_.key_width});
  const Tensor new_values =
      with_shape("values", values, values.type, {shape_.batch, shape_.kv_heads, count, *shape_.value_width});
  if (count == 0) return;

  // The first of the new tokens may look a whole window back.
  const Index first_kept = shape_.window ? larger(first_kept_, size_ - *shape_.window) : 0;
  const Index held = size_ + count - first_kept;
  if (held > capacity()) {
    *this = with_rows(larger(shape_.window ? 2 * held : held, 2 * rows_), first_kept);
  } else if (size_ + count - first_row_ > rows_) {
    for (const Part part : {Part::keys, Part::values}) {
      copy_tokens(tokens(part, first_kept, size_), tokens(part, first_row_, first_row_ + size_ - first_kept));
    }
    first_row_ = first_kept;
  }
  copy_tokens(new_keys, tokens(Part::keys, size_, size_ + count));
  copy_tokens(new_values, tokens(Part::values, size_, size_ + count));
  first_kept_ = first_kept;
  size_ += count;
}

Index CacheStore::output_width(const Tensor& queries) const {
  if (queries.shape[3] == 0 || queries.shape[3] % shape_.key_width != 0) {
    refuse("queries are ", shape_text(queries), ", which is no whole number of heads of the cache's key_width ",
           shape_.key_width);
  }
  return queries.shape[3] / shape_.key_width * *shape_.value_width;
}

void CacheStore::attend(const Tensor& queries, const Options& options, const Tensor& output) const {
  Tensor split = queries;
  if (queries.form == Form::matrix) {
    split = split_heads("queries", queries, output_width(queries) / *shape_.value_width);
    split.form = Form::view;
  }
  if (shape_.window && options.window_left.value_or(0) > *shape_.window) {
    refuse("window_left is ", *options.window_left, ", but the cache keeps a window of ", *shape_.window);
  }
  const DefaultFloatModes modes;
  Problem problem =
      make_problem({split, tokens(Part::keys, first_kept_, size_), tokens(Part::values, first_kept_, size_)}, options,
                   {true, first_kept_, shape_.window.value_or(-1)});
  for (Index sequence = 0; first_kept_ > 0 && sequence < problem.sequences; ++sequence) {
    const Sequence entry = sequence_of(problem, sequence);
    const Range seen = positions_of(problem, entry).seen_by_any({0, entry.queries.size()}).run_from(0);
    if (entry.queries.empty() || seen.empty() || seen.begin >= first_kept_) continue;
    refuse("the queries look back to token ", seen.begin, ", but the cache's window has dropped those before ",
           first_kept_);
  }
  set_outputs(problem, {output});
  run_forward(problem);
}

}  // namespace heed::detail
