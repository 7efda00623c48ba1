// The tokens that one side of a model knows, and their numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "seq2seq/text.hpp"

namespace heed::seq2seq::detail {

using Ids = std::vector<Index>;

// Number 0 is no token: it pads a source, and starts and ends a target. Tokens follow in the order of their bytes.
inline constexpr Index kBoundary = 0;

class Vocabulary {
 public:
  explicit Vocabulary(Tokens sorted);  // distinct and in order, or it throws

  // One token on each line, as a model file holds them.
  static Vocabulary from_lines(const std::string& lines);
  std::string to_lines() const;

  Index size() const { return std::ssize(tokens_) + 1; }
  Tokens tokens(const Ids& ids) const;

  // An unknown token is read in another letter case if that is known, or else left out. Either adds a warning.
  Ids ids(const Tokens& tokens, std::vector<std::string>& warnings) const;

 private:
  std::optional<Index> find(const std::string& token) const;

  Tokens tokens_;
};

}  // namespace heed::seq2seq::detail
