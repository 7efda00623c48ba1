#include "cache/segments.hpp"

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "attention/heads.hpp"

namespace heed::detail {
namespace {

static_assert(kPageTokens == kTileKeys);

constexpr Index kFewestKeys = 16;        // that repay a partial state and its merge
constexpr Index kMostSharingRows = 192;  // for a key head; more keep the arithmetic busy by themselves

}  // namespace

// Calls visit(cache, keys) for the keys that each cache sees in each page.
template <class Visit>
void Segments::for_each_use(Visit visit) const {
  for (Index cache = 0; cache < problem_.sequences; ++cache) {
    const Sequence sequence = sequence_of(problem_, cache);
    const Index n = sequence.queries.size();
    if (n == 0 || n * problem_.group > kMostSharingRows) continue;
    positions_of(problem_, sequence).seen_by_any({0, n}).for_each_tile([&](Range tile) { visit(cache, tile); });
  }
}

Segments::Segments(const Problem& problem, Scratch& scratch) : problem_(problem) {
  for_each_use([&](Index /*cache*/, Range /*keys*/) { ++use_count_; });
  uses_ = scratch.take<PageUse>(use_count_);
  segments_ = scratch.take<Segment>(use_count_);
  latest_ = scratch.take<Index>(problem.sequences);
  first_ = scratch.take<const PageUse*>(problem.sequences);
  sharing_ = scratch.take<bool>(problem.sequences);
}

void Segments::add_page(PageUse* members, Index count) {
  const Range keys{members->number * kPageTokens, (members->number + 1) * kPageTokens};
  Index& latest = latest_[members->cache];
  const auto same_cache = [](const PageUse& a, const PageUse& b) { return a.cache == b.cache; };
  if (latest >= 0) {
    Segment& before = segments_[latest];
    if (before.keys.end == keys.begin &&
        std::equal(members, members + count, before.members, before.members + before.member_count, same_cache)) {
      before.keys.end = keys.end;
      return;
    }
  }
  latest = count_;
  segments_[count_++] = {keys, members, count, 0, 0};
  for (Index k = 0; count > 1 && k < count; ++k) sharing_[members[k].cache] = true;
}

void Segments::find() {
  std::fill_n(latest_, problem_.sequences, -1);
  std::fill_n(first_, problem_.sequences, nullptr);
  std::fill_n(sharing_, problem_.sequences, false);
  PageUse* end = uses_;
  for_each_use([&](Index cache, Range keys) {
    const Index number = keys.begin / kPageTokens;
    const std::byte* const page = problem_.cache->pages_of(cache)[number].data;
    *end++ = {number, keys.size() >= kFewestKeys ? page : nullptr, cache, 0, 0, nullptr};
  });

  const auto place = [](const PageUse& use) {
    return std::pair(use.number, reinterpret_cast<std::uintptr_t>(use.page));
  };
  std::sort(uses_, end, [&](const PageUse& a, const PageUse& b) {
    return std::pair(place(a), a.cache) < std::pair(place(b), b.cache);
  });
  for (PageUse *first = uses_, *last = first; first != end; first = last) {
    while (++last != end && first->page != nullptr && place(*last) == place(*first)) continue;
    add_page(first, last - first);
  }

  const auto is_alone = [&](const Segment& segment) { return !sharing_[segment.members->cache]; };
  count_ = std::remove_if(segments_, segments_ + count_, is_alone) - segments_;
  std::sort(segments_, segments_ + count_, [](const Segment& a, const Segment& b) {
    return std::tie(a.keys.begin, a.members->cache) < std::tie(b.keys.begin, b.members->cache);
  });
  for (Index number = count_ - 1; number >= 0; --number) {
    Segment& segment = segments_[number];
    for (PageUse* use = segment.members; use != segment.members + segment.member_count; ++use) {
      const Index n = sequence_of(problem_, use->cache).queries.size();
      use->first_row = std::exchange(segment.queries, segment.queries + n);
      use->segment = number;
      use->later = std::exchange(first_[use->cache], use);
      segment.most_queries = larger(segment.most_queries, n);
    }
  }
}

}  // namespace heed::detail
