// The block sizes of a target with vector kernels follow from its width.
#include "kernels/attention/query_block.hpp"
#include "kernels/table.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
void set_block_sizes(BlockSizes& sizes) {
  sizes.lanes = kLanes<T>;
  sizes.block_queries = kBlockQueries<T>;
  sizes.panel_blocks = 16;
  sizes.most_few_keys = 3 * kLanes<T>;

  // Tiles cost the same for one row as for a register full. Decoding pays for each row, and more so with few keys. But
  // it hides the wait for keys that come from memory, which so few rows of a tile cannot.
  sizes.decode_rows = kDecodeRows;
  sizes.most_decoded_rows = kLanes<T> * 3 / 4;
  sizes.over_short_keys = larger(1, kLanes<T> / 3);
  sizes.over_streamed_keys = kLanes<T> * 3 / 2;

  // Rounding a tile of keys and values costs as much as it saves a register of queries.
  sizes.least_rounded_rows = kIntegersAreFaster ? 2 * kLanes<T> + 1 : INT64_MAX;
  sizes.cached_bytes = Index{640} * 1024;
}

}  // namespace

void add_block_sizes(AttentionKernels& table) {
  set_block_sizes<float>(table.floats.sizes);
  set_block_sizes<double>(table.doubles.sizes);
}

}  // namespace heed::detail::HEED_ISA
