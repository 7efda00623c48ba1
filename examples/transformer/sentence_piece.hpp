// SentencePiece, for the parts of tokenizer.json that came from it.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "unicode.hpp"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace heed::examples {

class SentencePiece {
 public:
  struct Entry {
    std::string piece;
    float score;
  };

  // A unigram model that only splits: it normalises nothing.
  SentencePiece(const std::vector<Entry>& entries, std::size_t unknown);
  // A model that only normalises, by a precompiled map in base64.
  static SentencePiece normaliser(const std::string& charsmap);
  static SentencePiece from_file(const std::filesystem::path& path);

  std::vector<int> ids(std::string_view text) const;
  std::string normalised(std::string_view text) const;
  Pieces vocabulary() const;

 private:
  explicit SentencePiece(const std::string& model);

  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

}  // namespace heed::examples
