// What discourages a text from repeating itself or ending early, as transformers' logits processors do.
#pragma once

#include <span>
#include <vector>

#include "heed/view.hpp"

namespace heed::detail {

struct Penalties {
  double repetition = 1;        // divides the positive scores of earlier tokens, and multiplies the negative ones
  Index no_repeated_ngram = 0;  // no run of this many tokens comes twice
  Index least_length = 0;       // no end token while the text, prompt included, is shorter than this
  Index least_new_tokens = 0;   // nor before so many new tokens

  bool any() const { return repetition != 1 || no_repeated_ngram > 0 || least_length > 0 || least_new_tokens > 0; }
  // `text` is a prompt and then `new_tokens` more.
  void apply(std::span<float> scores, const std::vector<Index>& text, Index new_tokens,
             const std::vector<Index>& end_tokens) const;
};

}  // namespace heed::detail
