// The three ways to cut a word into the tokens of a vocabulary.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "heed/view.hpp"
#include "sentence_piece.hpp"
#include "unicode.hpp"

namespace heed::examples {

using TokenIds = std::vector<Index>;
using IdsByPiece = std::unordered_map<std::string, Index>;

struct Subwords {
  std::shared_ptr<const IdsByPiece> vocabulary;
  std::function<void(const std::string& word, TokenIds& ids)> append;
};

// The longest known start, again and again. A word with an unknown part, or of too many letters, is one unknown token.
Subwords word_piece(IdsByPiece vocabulary, const std::string& unknown, const std::string& prefix, Index most_letters);

struct MergeRules {
  std::vector<std::pair<std::string, std::string>> merges;  // the first goes first
  std::optional<std::string> unknown = {};                  // without it, an unknown letter is left out
  bool fuse_unknown = false;
  bool byte_fallback = false;  // an unknown letter becomes tokens such as <0xE2>
  bool whole_words = false;    // a word that the vocabulary has is not cut
};

// Byte-pair encoding: from letters, neighbours are joined by the first rule that fits, from the left.
Subwords byte_pairs(IdsByPiece vocabulary, const MergeRules& rules);

// The likeliest cut. SentencePiece's own search sums in float, and so breaks ties, as in 1000000, unlike transformers.
Subwords unigram(const std::vector<ScoredPiece>& pieces, Index unknown);

}  // namespace heed::examples
