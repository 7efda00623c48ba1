#include "cache/page_pool.hpp"

#include <atomic>
#include <cstring>
#include <new>
#include <utility>

#include "base/aligned_memory.hpp"

namespace heed::detail {
namespace {

constexpr double kMostBytes = 0x1p56;

}  // namespace

// On the cache line before a page's data.
struct alignas(kCacheLine) PagePool::Header {
  std::atomic<Index> references{0};
  Header* next_spare = nullptr;
};

void PagePool::Spares::push(Header* header) {
  header->next_spare = std::exchange(top, header);
  ++count;
}

PagePool::Header* PagePool::Spares::pop() {
  --count;
  return std::exchange(top, top->next_spare);
}

PagePool::Header* PagePool::header_of(Page page) { return reinterpret_cast<Header*>(page.data) - 1; }

// A whole register may be loaded from the last row of bytes, so a cache line of padding follows.
PagePool::Header* PagePool::allocate(Index bytes) {
  std::byte* const memory = allocate_aligned(kCacheLine + bytes + kCacheLine).release();
  std::memset(memory + kCacheLine + bytes, 0, kCacheLine);
  return new (memory) Header;
}

PagePool::PagePool(const PageLayout& layout, Index heads)
    : bytes_{heads * layout.wide_bytes(), heads * layout.quantised_bytes()} {}

Page PagePool::take(Page::Kind kind) {
  Spares& spares = spares_for(kind);
  Header* header = spares.count > 0 ? spares.pop() : allocate(kind == Page::quantised ? bytes_.quantised : bytes_.wide);
  header->references.store(1, std::memory_order_relaxed);
  return {reinterpret_cast<std::byte*>(header + 1), kind};
}

Page PagePool::share(Page page) {
  if (page.data != nullptr) header_of(page)->references.fetch_add(1, std::memory_order_relaxed);
  return page;
}

// It acquires, so that what the other holders read comes before what the sole one goes on to write.
bool PagePool::is_sole(Page page) {
  return page.data != nullptr && header_of(page)->references.load(std::memory_order_acquire) == 1;
}

void PagePool::release(Page page) {
  if (page.data == nullptr || header_of(page)->references.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  spares_for(page.kind).push(header_of(page));
}

void PagePool::fill(Counts least) {
  // Linux grants small blocks without end, and later kills the process. One large request is refused at once.
  const double bytes = static_cast<double>(least.wide - wide_.count) * static_cast<double>(bytes_.wide) +
                       static_cast<double>(least.quantised - quantised_.count) * static_cast<double>(bytes_.quantised);
  if (bytes > kMostBytes) throw std::bad_alloc();
  if (bytes > 0x1p32) allocate_aligned(static_cast<Index>(bytes));
  while (wide_.count < least.wide) wide_.push(allocate(bytes_.wide));
  while (quantised_.count < least.quantised) quantised_.push(allocate(bytes_.quantised));
}

void PagePool::trim(Counts most) {
  while (wide_.count > most.wide) AlignedDelete()(reinterpret_cast<std::byte*>(wide_.pop()));
  while (quantised_.count > most.quantised) AlignedDelete()(reinterpret_cast<std::byte*>(quantised_.pop()));
}

}  // namespace heed::detail
