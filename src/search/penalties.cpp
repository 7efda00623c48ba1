#include "search/penalties.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace heed::detail {

void Penalties::apply(std::span<float> scores, const std::vector<Index>& text, Index new_tokens,
                      const std::vector<Index>& end_tokens) const {
  if (repetition != 1) {
    const auto factor = static_cast<float>(repetition);
    for (const Index token : std::set(text.begin(), text.end())) {
      scores[token] = scores[token] < 0 ? scores[token] * factor : scores[token] / factor;
    }
  }
  if (no_repeated_ngram > 0) {
    const Index before = no_repeated_ngram - 1;
    for (Index last = before; last < std::ssize(text); ++last) {
      if (std::equal(text.end() - before, text.end(), text.begin() + (last - before))) scores[text[last]] = -INFINITY;
    }
  }
  if (std::ssize(text) < least_length || new_tokens < least_new_tokens) {
    for (const Index token : end_tokens) scores[token] = -INFINITY;
  }
}

}  // namespace heed::detail
