// How a cache's page holds 64 tokens: one key head after another, each with its keys and then its values.
#pragma once

#include <cstdint>

#include "base/bits.hpp"
#include "base/matrix.hpp"

namespace heed::detail {

inline constexpr Index kPageTokens = 64;

struct Page {
  enum Kind {
    wide,       // rows of the cache's floating-point type
    quantised,  // bytes and scales
    reopened,   // wide, but some of its tokens were bytes once, and must not be rounded again
  };
  std::byte* data = nullptr;
  Kind kind = wide;
};

// This is one head of a quantised page. Its keys are transposed, so that scores need no sum across lanes.
struct QuantisedHead {
  float* centres;
  std::uint16_t* steps;  // bfloat16
  float* scales;
  std::int8_t *keys, *values;
  Index value_width;

  HEED_INLINE float key(Index j, Index c) const {
    return centres[c] + step(c) * static_cast<float>(keys[c * kPageTokens + j]);
  }
  HEED_INLINE float value(Index j, Index c) const {
    return scales[j] * static_cast<float>(values[j * value_width + c]);
  }
  HEED_INLINE float step(Index c) const { return bits_as<float>(std::uint32_t{steps[c]} << 16); }
};

struct PageLayout {
  Type type;  // of a wide page
  Index key_width, value_width;

  // These sizes are those of one head. Each part begins on a cache line.
  HEED_INLINE Index wide_bytes() const { return kPageTokens * (key_width + value_width) * bytes_of(type); }
  HEED_INLINE Index quantised_bytes() const { return 6 * padded_width() + kPageTokens * (4 + key_width + value_width); }

  HEED_INLINE Matrix wide_keys(Page page, Index head) const {
    return {page.data + head * wide_bytes(), kPageTokens, key_width, key_width, 1, type};
  }
  HEED_INLINE Matrix wide_values(Page page, Index head) const {
    return {wide_keys(page, head).at(kPageTokens, 0), kPageTokens, value_width, value_width, 1, type};
  }
  HEED_INLINE QuantisedHead quantised(Page page, Index head) const {
    auto* const centres = reinterpret_cast<float*>(page.data + head * quantised_bytes());
    auto* const steps = reinterpret_cast<std::uint16_t*>(centres + padded_width());
    auto* const keys = reinterpret_cast<std::int8_t*>(steps + padded_width());
    auto* const scales = reinterpret_cast<float*>(keys + kPageTokens * key_width);
    return {centres, steps, scales, keys, reinterpret_cast<std::int8_t*>(scales + kPageTokens), value_width};
  }

  // Centres and steps are filled up to this many with zeros.
  HEED_INLINE Index padded_width() const { return round_up(key_width, 32); }
};

// The table lists the pages of one cache. Those that a window dropped are missing, after the ones with global keys.
struct PageTable {
  PageLayout layout;
  const Page* pages;
  Index size;     // tokens, the dropped ones included
  Range dropped;  // begins after the global keys, and may be empty
  Index global_pages, missing_pages;

  HEED_INLINE Page operator[](Index number) const {
    return pages[number < global_pages ? number : number - missing_pages];
  }
};

}  // namespace heed::detail
