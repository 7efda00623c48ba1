// SentencePiece's normalisation and model files.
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

struct ScoredPiece {
  std::string piece;
  double score;  // its log-probability
};

class SentencePiece {
 public:
  // A model that only normalises, by a precompiled map in base64.
  static SentencePiece normaliser(const std::string& charsmap);
  static SentencePiece from_file(const std::filesystem::path& path);

  std::string normalised(std::string_view text) const;
  std::vector<ScoredPiece> vocabulary() const;
  int unknown_id() const;

 private:
  explicit SentencePiece(const std::string& model);

  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

}  // namespace heed::examples
