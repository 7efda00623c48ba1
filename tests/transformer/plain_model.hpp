// The three families in plain loops and in double, with no cache. They share no code with the library.
#pragma once

#include "checkpoint.hpp"

namespace heed::test {

using PlainRows = std::vector<std::vector<double>>;  // tokens × features

PlainRows plain_bert(const Checkpoint& checkpoint, const std::vector<Index>& tokens, std::vector<Index> types = {});
PlainRows plain_llama_logits(const Checkpoint& checkpoint, const std::vector<Index>& tokens);
PlainRows plain_t5_encoding(const Checkpoint& checkpoint, const std::vector<Index>& source);
PlainRows plain_t5_logits(const Checkpoint& checkpoint, const std::vector<Index>& source,
                          const std::vector<Index>& tokens);

}  // namespace heed::test
