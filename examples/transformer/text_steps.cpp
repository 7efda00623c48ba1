#include "text_steps.hpp"

#include <algorithm>
#include <map>

#include "sentence_piece.hpp"

namespace heed::examples {
namespace {

Rewrite in_turn(const Settings& list, Rewrite (*make)(const Settings&)) {
  std::vector<Rewrite> steps;
  for (const Settings& step : list.items()) {
    if (step["type"].text() == "Sequence") step["type"].refuse_value("inside another Sequence");
    steps.push_back(make(step));
  }
  return [steps](std::string text) {
    for (const Rewrite& step : steps) text = step(std::move(text));
    return text;
  };
}

Pattern pattern_of(const Settings& pattern) {
  return pattern["Regex"].given() ? Pattern(pattern["Regex"].text()) : Pattern(pattern["String"].text(), true);
}

Rewrite replacing(const Pattern& pattern, const std::string& content) {
  return [=](const std::string& text) {
    std::string result;
    for (const auto& [part, matched] : pattern.parts(text)) result += matched ? content : part;
    return result;
  };
}

// The blocks that BERT calls Chinese.
bool is_ideograph(char32_t c) {
  constexpr std::pair<char32_t, char32_t> kBlocks[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                                       {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                                       {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(kBlocks, [c](const auto& block) { return c >= block.first && c <= block.second; });
}

std::string without_accents(const std::string& text) {
  std::string bare;
  for (const char32_t c : code_points(normal_form(text, false, false))) {
    if (category_of(c) != UTF8PROC_CATEGORY_MN) bare += utf8(c);
  }
  return bare;
}

Rewrite bert_normaliser(const Settings& step, bool lower, bool strips_accents, bool parts_ideographs) {
  return [=, cleans = step["clean_text"].flag(true)](const std::string& text) {
    std::string result;
    for (const char32_t c : code_points(text)) {
      const utf8proc_category_t kind = category_of(c);
      const bool is_space =
          c == '\t' || c == '\n' || c == '\r' || (kind >= UTF8PROC_CATEGORY_ZS && kind <= UTF8PROC_CATEGORY_ZP);
      const bool is_control = c == U'\uFFFD' || kind >= UTF8PROC_CATEGORY_CC;
      if (cleans && is_space) {
        result += ' ';
      } else if (!cleans || !is_control) {
        result += parts_ideographs && is_ideograph(c) ? ' ' + utf8(c) + ' ' : utf8(c);
      }
    }
    if (strips_accents) result = without_accents(result);
    return lower ? lower_case(result) : result;
  };
}

// Hugging Face maps a grapheme of under 6 bytes by its shortest known start, and a longer one letter by letter.
Rewrite precompiled(const SentencePiece& map) {
  return [map](const std::string& text) {
    std::string result;
    for (const std::string& grapheme : graphemes(text)) {
      std::string start, mapped;
      for (const char32_t c : code_points(grapheme)) {
        if (grapheme.size() >= 6) {
          mapped += map.normalised(utf8(c));
        } else if (start += utf8(c); (mapped = map.normalised(start)) != start) {
          break;
        }
      }
      result += mapped;
    }
    return result;
  };
}

// Byte-level vocabularies spell each byte as a visible letter: itself, or else the next free one from U+0100.
const std::vector<char32_t>& byte_letters() {
  static const std::vector<char32_t> letters = [] {
    std::vector<char32_t> all;
    for (char32_t byte = 0, spare = 256; byte < 256; ++byte) {
      all.push_back((byte > 32 && byte < 127) || (byte > 160 && byte != 173) ? byte : spare++);
    }
    return all;
  }();
  return letters;
}

std::string bytes_of_letters(const std::string& token) {
  std::string bytes;
  for (const char32_t letter : code_points(token)) {
    const auto found = std::ranges::find(byte_letters(), letter);
    if (found == byte_letters().end()) return token;
    bytes += static_cast<char>(found - byte_letters().begin());
  }
  return bytes;
}

Split splitting(const Pattern& pattern, bool keeps_between) {
  return [=](const std::string& text, bool /*first*/) {
    Pieces words;
    for (const auto& [part, matched] : pattern.parts(text)) {
      if (matched || keeps_between) words.emplace_back(part);
    }
    return words;
  };
}

Split byte_level(bool adds_space, bool splits) {
  const Pattern gpt2(R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
  return [=, split = splitting(gpt2, true)](const std::string& text, bool first) {
    const std::string spaced = adds_space && !text.starts_with(' ') ? ' ' + text : text;
    Pieces words = splits ? split(spaced, first) : Pieces{spaced};
    for (std::string& word : words) {
      std::string letters;
      for (const char byte : word) letters += utf8(byte_letters()[static_cast<unsigned char>(byte)]);
      word = letters;
    }
    return words;
  };
}

Split metaspace(const Settings& step) {
  const std::string mark = step["replacement"].text("\u2581");
  const std::string scheme = step["add_prefix_space"].flag(true) ? step["prepend_scheme"].text("always") : "never";
  return [=, splits = step["split"].flag(true)](const std::string& text, bool first) {
    std::string marked = replaced(text, " ", mark);
    if (!marked.starts_with(mark) && (scheme == "always" || (scheme == "first" && first))) marked.insert(0, mark);
    Pieces words;
    for (std::size_t begin = 0; begin < marked.size(); begin += words.back().size()) {
      words.push_back(marked.substr(begin, (splits ? marked.find(mark, begin + 1) : std::string::npos) - begin));
    }
    return words;
  };
}

Split split_in_turn(const Settings& list) {
  std::vector<Split> steps;
  for (const Settings& step : list.items()) {
    if (step["type"].text() == "Sequence") step["type"].refuse_value("inside another Sequence");
    steps.push_back(pre_tokeniser_of(step));
  }
  return [steps](const std::string& text, bool first) {
    Pieces words{text};
    for (const Split& step : steps) {
      Pieces finer;
      for (const std::string& word : words)
        std::ranges::move(step(word, first && finer.empty()), std::back_inserter(finer));
      words = std::move(finer);
    }
    return words;
  };
}

}  // namespace

Rewrite normaliser_of(const Settings& step) {
  if (!step.given()) return std::identity();
  const std::string type = step["type"].text();
  if (type == "Sequence") return in_turn(step["normalizers"], normaliser_of);
  if (type == "Lowercase") return lower_case;
  if (type == "Replace") return replacing(pattern_of(step["pattern"]), step["content"].text());
  if (type == "Precompiled") return precompiled(SentencePiece::normaliser(step["precompiled_charsmap"].text("")));
  if (type == "BertNormalizer") {
    const bool lower = step["lowercase"].flag(true);
    return bert_normaliser(step, lower, step["strip_accents"].flag(lower), step["handle_chinese_chars"].flag(true));
  }
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return [type](const std::string& text) { return normal_form(text, type.back() == 'C', type[2] == 'K'); };
  }
  if (type == "Prepend") {
    return [start = step["prepend"].text()](const std::string& text) { return text.empty() ? text : start + text; };
  }
  if (type == "Strip") {
    return [start = step["strip_left"].flag(true), end = step["strip_right"].flag(true)](const std::string& text) {
      return std::string(trimmed(text, start, end));
    };
  }
  step["type"].refuse_value("which heed does not support");
}

Split pre_tokeniser_of(const Settings& step) {
  if (!step.given()) return [](const std::string& text, bool /*first*/) { return Pieces{text}; };
  const std::string type = step["type"].text();
  if (type == "Sequence") return split_in_turn(step["pretokenizers"]);
  if (type == "Metaspace") return metaspace(step);
  if (type == "ByteLevel") return byte_level(step["add_prefix_space"].flag(true), step["use_regex"].flag(true));
  if (type == "WhitespaceSplit") return splitting(Pattern(R"([^\p{Z}\t-\r\x85]+)"), false);
  if (type == "Digits")
    return splitting(Pattern(step["individual_digits"].flag(false) ? R"(\p{N})" : R"(\p{N}+)"), true);
  if (type == "BertPreTokenizer") {
    const std::string marks = R"(\p{P}!-/:-@\[-`{-~)";
    return splitting(Pattern("[" + marks + R"(]|[^\p{Z}\t-\r\x85)" + marks + "]+"), false);
  }
  if (type == "Split") {
    step["behavior"].require_default(R"("Isolated")");
    return splitting(pattern_of(step["pattern"]), true);
  }
  step["type"].refuse_value("which heed does not support");
}

// Fuse and Strip act on a whole text: the programs join the tokens, and drop a first space where they want to.
Rewrite decoder_of(const Settings& step) {
  const std::string type = step["type"].text();
  if (type == "Sequence") return in_turn(step["decoders"], decoder_of);
  if (type == "ByteLevel") return bytes_of_letters;
  if (type == "Replace") return replacing(pattern_of(step["pattern"]), step["content"].text());
  if (type == "Metaspace") return replacing(Pattern(step["replacement"].text("\u2581"), true), " ");
  if (type == "Fuse" || type == "Strip") return std::identity();
  if (type == "ByteFallback") {
    return [byte = Pattern("^<0x[0-9A-F]{2}>$")](const std::string& token) {
      if (token.size() != 6 || !byte.parts(token).front().matched) return token;
      return std::string(1, static_cast<char>(std::stoi(token.substr(3, 2), nullptr, 16)));
    };
  }
  if (type == "WordPiece") {
    return [prefix = step["prefix"].text("##")](const std::string& token) {
      return token.starts_with(prefix) ? token.substr(prefix.size()) : ' ' + token;
    };
  }
  step["type"].refuse_value("which heed does not support");
}

}  // namespace heed::examples
