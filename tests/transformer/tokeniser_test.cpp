// The tokenisers on tiny vocabularies. .ci/prove compares them with transformers on real ones.
#include "tokeniser.hpp"

#include "examples/scratch.hpp"
#include "support/checks.hpp"

namespace heed::test {
namespace {

using examples::TokenIds;

examples::Tokeniser tokeniser_of(const std::map<std::string, std::string>& files) {
  const Scratch folder;
  for (const auto& [name, text] : files) folder.write(name, text);
  return examples::load_tokeniser(folder / "");
}

TEST_CASE("WordPiece cleans, lowers, drops accents, and parts punctuation and ideographs") {
  const std::string vocabulary =
      "[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\ncafe\r\n##s\r\n,\r\n中\r\nCafé\r\nca\r\n";
  const auto uncased = tokeniser_of({{"vocab.txt", vocabulary}, {"config.json", R"({"model_type": "bert"})"}});
  CHECK(uncased.marked(uncased.ids("CAFÉS,中文\u00a0ca\u200bfe\u0301 cax[MASK]")) ==
        TokenIds{2, 5, 6, 7, 8, 1, 5, 1, 4, 3});
  CHECK(uncased.ids("ca" + std::string(99, 's')) == TokenIds{1});
  const auto cased =
      tokeniser_of({{"vocab.txt", vocabulary},
                    {"tokenizer_config.json", R"({"tokenizer_class": "BertTokenizerFast", "do_lower_case": false})"}});
  CHECK(cased.ids("Café café") == TokenIds{9, 1});
  check_refused([&] { cased.ids("caf\xe9"); }, "byte 4 of the text is not UTF-8");
}

TEST_CASE("byte-level BPE merges by rank, and finds the longest special token") {
  const auto tokeniser = tokeniser_of({{"tokenizer.json", R"({
      "added_tokens": [{"id": 10, "content": "<s>", "special": true}, {"id": 11, "content": "<s>>", "special": true, "lstrip": true}],
      "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": true}, {"type": "ByteLevel", "add_prefix_space": false}]},
      "decoder": {"type": "ByteLevel"},
      "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "aa": 4, "Ġa": 5, "1": 6, "11": 7, "Ã": 8, "©": 9},
                "merges": [["a", "b"], "a a", "Ġ a", "1 1"]}})"}});
  CHECK(tokeniser.ids("aab aaa  a11é") == TokenIds{0, 3, 2, 4, 0, 2, 5, 6, 6, 8, 9});
  CHECK(tokeniser.ids("a <s>a <s>>") == TokenIds{0, 2, 10, 0, 11});
  CHECK(tokeniser.ids(std::string(20001, 'a')).size() == 10001);
  CHECK(tokeniser.text({3, 10, 5, 8, 9, 9}) == "ab aé\uFFFD");
}

TEST_CASE("Llama's BPE marks spaces, and falls back to bytes") {
  const auto tokeniser =
      tokeniser_of({{"tokenizer_config.json", R"({"tokenizer_class": "LlamaTokenizer"})"}, {"tokenizer.json", R"({
      "added_tokens": [{"id": 0, "content": "<s>", "special": true}],
      "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
                         "special_tokens": {"<s>": {"ids": [0]}}},
      "decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"}]},
      "model": {"type": "BPE", "byte_fallback": true, "merges": ["▁ a"],
                "vocab": {"<s>": 0, "▁": 1, "a": 2, "▁a": 3, "<0xC3>": 4, "<0xA9>": 5}}})"}});
  CHECK(tokeniser.marked(tokeniser.ids("a é<s>a")) == TokenIds{0, 3, 1, 4, 5, 0, 2});
  CHECK(tokeniser.text({3, 1, 4, 5}) == "a é");
}

TEST_CASE("a unigram model takes the likeliest cut") {
  const auto tokeniser =
      tokeniser_of({{"config.json", R"({"model_type": "t5"})"}, {"tokenizer.json", R"({"model": {"unk_id": 2,
      "vocab": [["<pad>", 0], ["</s>", 0], ["<unk>", 0], ["▁", -1], ["▁ab", -5], ["▁a", -1], ["b", -3], ["bc", -2], ["c", -2],
                ["0", -7.3], ["00", -9.1]]}})"}});
  CHECK(tokeniser.marked(tokeniser.ids(" abc \t b中文")) == TokenIds{5, 7, 3, 6, 2, 1});
  CHECK(tokeniser.ids("00000") == TokenIds{3, 9, 10, 10});  // of equal cuts, the one that ends in the longest piece
  CHECK(tokeniser.text({0, 5, 7, 3, 6, 1}) == "abc b");
}

TEST_CASE("a step that the tokenisers lack is refused by name") {
  check_refused([] { tokeniser_of({}); }, "has no tokenizer.json");
  check_refused(
      [] {
        tokeniser_of({{"tokenizer.json", R"({"model": {"type": "WordLevel"}})"}});
      },
      R"(model.type is "WordLevel")");
  check_refused(
      [] {
        tokeniser_of({{"tokenizer.json", R"({"model": {"merges": []}, "normalizer": {"type": "Nmt"}})"}});
      },
      R"(normalizer.type is "Nmt")");
}

TEST_CASE("streamed text waits for whole characters") {
  std::string bytes = "a\xe4\xb8";
  CHECK(examples::take_characters(bytes, false) == "a");
  CHECK(examples::take_characters(bytes += "\xad\xe4\xb8x\xff\xf0", false) == "中\uFFFDx\uFFFD");
  CHECK(examples::take_characters(bytes, true) == "\uFFFD");
}

}  // namespace
}  // namespace heed::test
