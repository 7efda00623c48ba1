// Between text and token ids, as transformers' AutoTokenizer does it for a folder.
#pragma once

#include <filesystem>
#include <map>

#include "subwords.hpp"
#include "text_steps.hpp"

namespace heed::examples {

// A token that is recognised in the text as a whole.
struct AddedToken {
  Index id;
  bool special = true;      // it is left out of decoded text
  bool normalised = false;  // it is sought after the text was normalised
  bool strips_left = false, strips_right = false;
};

struct Tokeniser {
  Settings config;  // tokenizer_config.json
  std::map<std::string, AddedToken> added;
  Rewrite normalise;
  Split split;
  Subwords subwords;
  TokenIds before, after;  // what marks a whole text, such as [CLS] and [SEP]
  Rewrite decode;
  std::unordered_map<Index, std::string> spellings;  // of all but the special tokens

  TokenIds ids(const std::string& text) const;  // with no marks. Refuses text that is not UTF-8
  TokenIds marked(TokenIds ids) const;
  std::string bytes(Index id) const;            // which may be part of a character
  std::string text(const TokenIds& ids) const;  // of a whole text

  // tokenizer_config.json's model_max_length, if that is less.
  Index limit(Index of_model) const;
};

Tokeniser load_tokeniser(const std::filesystem::path& folder);

}  // namespace heed::examples
