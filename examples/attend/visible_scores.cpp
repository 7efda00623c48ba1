#include "visible_scores.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace attend {
namespace {

using heed::Index;

// A mask is read for so many keys at a time, even if it hides them all.
constexpr Index kKeysForOneLook = 64;

struct Span {
  Index first, size;
};

// The valid rows of sequence s, among `rows`.
Span span_of(const std::vector<Index>& starts, const std::vector<Index>& lengths, std::size_t s, Index rows) {
  const Index first = s < starts.size() ? std::clamp<Index>(starts[s], 0, rows) : 0;
  const Index size = (s + 1 < starts.size() ? std::clamp(starts[s + 1], first, rows) : rows) - first;
  return {first, s < lengths.size() ? std::clamp<Index>(lengths[s], 0, size) : size};
}

// The most keys that a list of neighbours or a grid gives to one query.
Index most_listed(const Input& input, const heed::Grid& grid) {
  if (input.neighbours) return input.neighbours->columns();
  const Index m = std::ssize(input.keys);
  Index cells = grid.window.empty() ? m : 1;
  for (const Index side : grid.window) cells = std::min(m, cells * std::clamp<Index>(side, 1, m));
  return cells;
}

class VisibleKeys {
 public:
  explicit VisibleKeys(const std::optional<Table>& mask) : mask_(mask), before_(mask ? mask->numbers.size() + 1 : 0) {
    if (mask) std::partial_sum(mask->numbers.begin(), mask->numbers.end(), before_.begin() + 1);
  }

  Index heads() const { return mask_ ? mask_->heads() : 1; }

  // Of the keys from `begin` to `end`.
  Index count(Index head, Index query, Index begin, Index end) const {
    if (!mask_ || begin >= end) return std::max<Index>(end - begin, 0);
    const double* row = before_.data() + (head * mask_->rows() + query % mask_->rows()) * mask_->columns();
    const double visible =
        mask_->columns() == 1 ? (row[1] - row[0]) * static_cast<double>(end - begin) : row[end] - row[begin];
    return std::max(static_cast<Index>(visible), (end - begin) / kKeysForOneLook);
  }

 private:
  const std::optional<Table>& mask_;
  std::vector<double> before_;  // the visible entries before each one of the mask
};

}  // namespace

Index visible_scores(const Input& input, const heed::Options& o) {
  const Index n = std::ssize(input.queries), m = std::ssize(input.keys);
  if (input.neighbours || !o.grid.window.empty()) return o.heads * n * most_listed(input, o.grid);
  if (!std::ranges::is_sorted(o.query_starts)) return 0;

  const VisibleKeys visible(input.mask);
  Index total = 0;
  for (std::size_t s = 0; s + 1 < std::max<std::size_t>(o.query_starts.size(), 2); ++s) {
    const Span queries = span_of(o.query_starts, o.query_lengths, s, n);
    const Span keys = span_of(o.key_starts.empty() ? o.query_starts : o.key_starts, o.key_lengths, s, m);
    // Offsets and windows may be any integers, so their sums are taken in a type that cannot overflow.
    const auto key_at = [&](long double j) {
      return keys.first + static_cast<Index>(std::clamp<long double>(j, 0, keys.size));
    };
    const long double offset = o.query_offset.is_at_end ? keys.size - queries.size : o.query_offset.value;
    for (Index i = 0; i < queries.size; ++i) {
      const Index end = key_at(o.causal ? offset + i + 1 : keys.size);
      const Index global_end = std::min(end, key_at(o.global_keys.value_or(0)));
      const Index window_begin = std::max(global_end, key_at(o.window_left ? offset + i - *o.window_left : 0));
      const Index window_end = o.window_right ? std::min(end, key_at(offset + i + *o.window_right + 1)) : end;
      for (Index h = 0; h < visible.heads(); ++h) {
        total += visible.count(h, queries.first + i, keys.first, global_end) +
                 visible.count(h, queries.first + i, window_begin, window_end);
      }
    }
  }
  return total * (o.heads / visible.heads());
}

}  // namespace attend
