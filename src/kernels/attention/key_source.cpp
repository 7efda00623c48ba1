#include "kernels/attention/key_source.hpp"

namespace heed::detail {

KeyRun KeySource::run_in_page(Range wanted) const {
  const Page page = (*pages)[wanted.begin / kPageTokens];
  const PageLayout& layout = pages->layout;
  const Index first = wanted.begin % kPageTokens, count = smaller(wanted.size(), kPageTokens - first);
  const Range positions{wanted.begin, wanted.begin + count}, rows{first, first + count};
  if (page.kind != Page::quantised) {
    return {
        positions, layout.wide_keys(page, head).row_block(rows), layout.wide_values(page, head).row_block(rows), {}};
  }
  QuantisedHead bytes = layout.quantised(page, head);
  bytes.keys += first;
  bytes.scales += first;
  bytes.values += first * layout.value_width;
  return {positions, MatrixOf<std::int8_t>{bytes.keys, count, layout.key_width, 1, kPageTokens},
          row_major(bytes.values, count, layout.value_width, layout.value_width), bytes};
}

}  // namespace heed::detail
