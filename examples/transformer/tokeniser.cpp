#include "tokeniser.hpp"

namespace heed::examples {
namespace {

// Adds the ids of the added tokens of one kind, the longest at each place, and hands on what lies between them.
template <class Between>
void find_added(const Tokeniser& tokeniser, bool normalised, std::string_view text, TokenIds& ids,
                const Between& between) {
  std::map<std::string, AddedToken, std::greater<>> sought;  // a longer token comes before its own start
  for (const auto& [content, token] : tokeniser.added) {
    if (token.normalised == normalised) sought.emplace(normalised ? tokeniser.normalise(content) : content, token);
  }
  sought.erase("");
  std::size_t done = 0;
  bool strips_start = false;
  for (std::size_t at = 0; at < text.size();) {
    auto found = sought.lower_bound(text.substr(at));
    while (found != sought.end() && found->first[0] == text[at] && !text.substr(at).starts_with(found->first)) ++found;
    if (found == sought.end() || found->first[0] != text[at]) {
      ++at;
      continue;
    }
    between(trimmed(text.substr(done, at - done), strips_start, found->second.strips_left));
    ids.push_back(found->second.id);
    strips_start = found->second.strips_right;
    done = at += found->first.size();
  }
  between(trimmed(text.substr(done), strips_start, false));
}

}  // namespace

TokenIds Tokeniser::ids(const std::string& text) const {
  code_points(text);
  TokenIds all;
  find_added(*this, false, text, all, [&](std::string_view raw) {
    if (raw.empty()) return;
    find_added(*this, true, normalise(std::string(raw)), all, [&](std::string_view plain) {
      if (plain.empty()) return;
      for (const std::string& word : split(std::string(plain), all.empty())) subwords.append(word, all);
    });
  });
  return all;
}

TokenIds Tokeniser::marked(TokenIds ids) const {
  ids.insert(ids.begin(), before.begin(), before.end());
  ids.insert(ids.end(), after.begin(), after.end());
  return ids;
}

std::string Tokeniser::bytes(Index id) const { return spellings.contains(id) ? decode(spellings.at(id)) : ""; }

std::string Tokeniser::text(const TokenIds& ids) const {
  std::string all;
  for (const Index id : ids) all += bytes(id);
  std::string text = take_characters(all, true);
  if (text.starts_with(' ')) text.erase(0, 1);
  if (!config["clean_up_tokenization_spaces"].flag(false)) return text;
  for (const std::string_view tight : {".", "?", "!", ",", "' ", "n't", "'m", "'s", "'ve", "'re"}) {
    text = replaced(text, ' ' + std::string(tight), trimmed(tight, false, true));
  }
  return text;
}

Index Tokeniser::limit(Index of_model) const {
  const Settings setting = config["model_max_length"];
  return setting.number(1e30) < static_cast<double>(of_model) ? setting.integer(1, of_model) : of_model;
}

}  // namespace heed::examples
