#pragma once

#include "support/case.hpp"

namespace heed::test {

// Sizes around the edges of vectors, blocks and tiles, up to `most_tokens`; any layouts; any mix of options.
Case random_case(Random& random, Type type, Index most_tokens);
Case random_case(Random& random, Type type, Index n, Index m, Index d, Index v, Index group = 0);

// Puts NaN, infinities and huge numbers into the keys and values that no query sees, and into the queries that see
// none.
void poison_what_is_hidden(Case& c, Random& random);

// These return "" if the library agrees with the reference loop, and otherwise say where it does not.
std::string forward_disagreement(const Case& c);
std::string backward_disagreement(const Case& c, Random& random);

}  // namespace heed::test
