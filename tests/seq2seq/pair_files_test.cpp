// Dictionaries, CSV and encodings.
#include "heed/pair_files.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "support.hpp"

using namespace heed::seq2seq;

namespace {

const std::string kCatAndDog = "cat|K AE T;dog|D AO G;";
const ReadingOptions kAsDictionary = {.format = PairFormat::kDictionary};

PairFile file_of(const std::string& text, const ReadingOptions& options) {
  std::istringstream stream(text);
  return read_pair_file(stream, options);
}

std::string pairs_in(const std::string& text, const ReadingOptions& options = {}) {
  std::string all;
  for (const Pair& pair : file_of(text, options).pairs) all += pair.source + '|' + pair.target + ';';
  return all;
}

std::string warnings_in(const std::string& text, const ReadingOptions& options = {}) {
  std::string all;
  for (const std::string& warning : file_of(text, options).warnings) all += warning + '\n';
  return all;
}

void check_cat_and_dog(std::initializer_list<const char*> texts, const char* warning,
                       const ReadingOptions& options = {}) {
  for (const std::string text : texts) {
    CAPTURE(text);
    CHECK(pairs_in(text, options) == kCatAndDog);
    const std::string warnings = warnings_in(text, options);
    CAPTURE(warnings);
    CHECK((*warning == 0 ? warnings.empty() : warnings.find(warning) != std::string::npos));
  }
}

std::string in_utf16(std::u16string_view text, bool big_endian = false) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
    bytes += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
  }
  return bytes;
}

}  // namespace

TEST_CASE("dictionaries are recognised in their usual layouts") {
  check_cat_and_dog({"cat K AE T\ndog D AO G\n",
                     "cat K AE T\t\ndog D AO G\t\n",
                     "\uFEFF cat   K AE  T \r\n\r\ndog\u00A0D AO G",
                     ";;; # CMUdict, 0.07\n;;;\ncat  K AE T\ndog(1)  D AO G\n",
                     "## Date: 1998\n#\n# A comment, with a comma\n#another comment\ncat K AE T\ndog D AO G\n",
                     "cat K AE T # pet, small\ndog(12) D AO G #pet, large\n",
                     ";;; tabs\ncat(2)\tK AE T # pet\ndog\t\tD AO G\n",
                     "cat\tK AE T\t# pet\ndog\tD AO G\n",
                     "cat 1.0 K AE T\ndog 1e-05 D AO G\n",
                     "cat 1 K AE T\ndog 0.5 D AO G\n",
                     "cat 1 K AE T\ndog 1 D AO G\n",
                     "cat 1,0 K AE T\ndog 0,5 D AO G\n",
                     "cat K AE T 0.5\ndog D AO G -1.5\n",
                     "cat\t1.0\tK AE T\ndog\t0,5\tD AO G\n",
                     "cat\t120\tK AE T\ndog\t7\tD AO G\n",
                     "cat\t0.99\t0.1\t1.0\t1\tK AE T\ndog\tD AO G\n",
                     "cat 0.99 0.1 1 1 K AE T\ndog 1 0.1 1 1 D AO G\n",
                     "cat 0.99 0.1 1.0 1.0 K AE T\ndog D AO G\n",
                     "word pronunciation\ncat K AE T\ndog D AO G\n",
                     "```text\ncat K AE T\ndog D AO G\n```\n"},
                    "");
  check_cat_and_dog({"cat\tK\tAE\tT\ndog\tD\tAO\tG\n", "cat 1.0\tK AE T\ndog 0.5\tD AO G\n", "cat\tK AE T\ndog D AO G",
                     "cat(2),K AE T # pet\ndog,D AO G\n"},
                    "", kAsDictionary);
  check_cat_and_dog({"word\tcount\tphones\ncat(2)\t3\tK AE T\ndog\t4\tD AO G\n"}, "chooses others", kAsDictionary);
  check_cat_and_dog({"My lexicon\n\ncat K AE T\ndog D AO G\n"}, "line 1: this was taken for a header");
  CHECK(file_of(";;;\n\ncat K AE T\n", {}).pairs.at(0).line == 3);
}

TEST_CASE("a dictionary's words may be punctuation, and may hold spaces") {
  CHECK(pairs_in("<unk> SPOKEN_NOISE\n\"quote K W OW T\n#sharp-sign SH AA R P\n;semi-colon(1) S EH M\n,comma K AA M\n"
                 "(paren P ER\n(2) T UW\n3-d TH R IY\n# P AA R\n1,000 TH AW\n") ==
        "<unk>|SPOKEN_NOISE;\"quote|K W OW T;#sharp-sign|SH AA R P;;semi-colon|S EH M;,comma|K AA M;"
        "(paren|P ER;(2)|T UW;3-d|TH R IY;#|P AA R;1,000|TH AW;");
  CHECK(pairs_in("new york  N UW Y\nnice  N IY S\n") == "new york|N UW Y;nice|N IY S;");
  CHECK(pairs_in("web 2.0\t1.0\tW EH B\nnice\t1.0\tN IY S\n") == "web 2.0|W EH B;nice|N IY S;");
}

TEST_CASE("digits may be phones") {
  CHECK(pairs_in("eux 2\noeuf 9 f\nma m a 1\n") == "eux|2;oeuf|9 f;ma|m a 1;");
  CHECK(pairs_in("cat 1 14 15\ndog 1 7\n") == "cat|1 14 15;dog|1 7;");
  CHECK(pairs_in("eux 1.0 2\noeuf 1 9 f\n") == "eux|2;oeuf|9 f;");
  CHECK(pairs_in("eux\t1.0\t2\noeuf\t1\t9 f\n") == "eux|2;oeuf|9 f;");
  CHECK(pairs_in("中国 zhong1 guo2\n") == "中国|zhong1 guo2;");
  const std::string tones_or_counts = "ma 3 m a\nni 2 n i\n";
  CHECK_REFUSED(pairs_in(tones_or_counts), R"(`columns = {"1", "3"}` if it is not)");
  CHECK(pairs_in(tones_or_counts, {.columns = {"1", "2"}}) == "ma|3 m a;ni|2 n i;");
  CHECK(pairs_in(tones_or_counts, {.columns = {"1", "3"}}) == "ma|m a;ni|n i;");
}

TEST_CASE("other text is not taken for a dictionary") {
  CHECK_REFUSED(pairs_in("These lines are ordinary prose\nwhich nobody should learn\n"), "`format = kDictionary`");
  CHECK_REFUSED(pairs_in("K AE T\nT AE K\nAE T\n"), "does not look like a word and its phones");
  CHECK_REFUSED(pairs_in("cat\ndog\n"), "line 1: expected source<TAB>target");
  CHECK_REFUSED(pairs_in("cat K AE T\ndog\n"), "line 2: expected");
  CHECK_REFUSED(pairs_in("cat 1.0 K AE T\ndog 1.0\n"), "line 2: expected");
  CHECK_REFUSED(pairs_in("cat|K AE T\ndog|D AO G\n"), "`separator = '|'");
  CHECK_REFUSED(pairs_in("cat K AE T\ndog D AO G\ntag,T AE G\n"), "line 3: this line is CSV");
  CHECK_REFUSED(pairs_in("cat = K AE T\ndog = D AO G\n"), "`separator = '='");
  CHECK_REFUSED(pairs_in("{\"a\": \"cat\", \"b\": \"K AE T\"}\n"), "JSON");
  CHECK_REFUSED(pairs_in("cat\tK AE T\tnoun\n", kAsDictionary), "line 1: there are 3 columns that could be");
  CHECK(warnings_in("house maison\ngarden jardin\n").find("two words were read as a pair") != std::string::npos);
}

TEST_CASE("CSV gives the pairs of the clean file") {
  check_cat_and_dog({"cat,K AE T\ndog,D AO G\n", "sep=,\ncat,K AE T\ndog,D AO G\n",
                     "cat;K AE T;\r\n;;\r\ndog; D AO G;\r\n;;;\r\n", "\uFEFF\"cat\",\"K AE T\"\n \"dog\" , D AO G\n",
                     ",cat,K AE T\n,dog,D AO G\n", "Word , Pronunciation\ncat,K AE T\ndog,D AO G\n",
                     "source_text;target_text\ncat;K AE T\nsource_text;target_text\ndog;D AO G\n"},
                    "");
  check_cat_and_dog({"cat|K AE T\ndog|D AO G\n"}, "", {.separator = '|'});
  CHECK(pairs_in("\"a,b\",\"5\"\" ; x\"\n5\" nail,y\n") == "a,b|5\" ; x;5\" nail|y;");
  CHECK(pairs_in("\"quote,K W\ncat,K AE T\n\"unquote,AH N\n") == "\"quote|K W;cat|K AE T;\"unquote|AH N;");
  CHECK(pairs_in("#,HH AE SH\n#tag,T AE G\n") == "#|HH AE SH;#tag|T AE G;");
  check_cat_and_dog({"cat,\"K AE\n\nT\"\ndog,D AO G\n"}, "");
  CHECK_REFUSED(pairs_in("\"cat\",\"K AE T\"\n\"dog\",\"D A"), "line 2: a cell starts with a quote and does not end");
  CHECK_REFUSED(pairs_in("a,b;c\nd,e;f\n"), "say which with `separator`");
  CHECK(pairs_in("a,b;c\nd,e;f\n", {.separator = ';'}) == "a,b|c;d,e|f;");
}

TEST_CASE("titles and headers are left out, with a warning if that is a guess") {
  check_cat_and_dog(
      {"Lexicon\nword,ipa\ncat,K AE T\ndog,D AO G\n", "Lexicon;\nword;ipa\ncat;K AE T\ndog;D AO G\n",
       "Lexicon, May\nword,ipa\ncat,K AE T\ndog,D AO G\n", "My lexicon\t\nword\tipa\ncat\t\tK AE T\ndog\tD AO G",
       "Lexikon;Mai\nWort;Aussprache\ncat;K AE T\ndog;D AO G\n"},
      "line 2: this was taken for a header");
  check_cat_and_dog({"Lexicon,\n,\ncat,K AE T\ndog,D AO G\n", "My lexicon\n\ncat\tK AE T\ndog\tD AO G\n"},
                    "line 1: this was taken for a title");
  check_cat_and_dog({"# Exported: May, 2020\ncat,K AE T\ndog,D AO G\n", "cat\tK AE T\n# more\ndog\tD AO G\n"},
                    "this comment was left out");
  check_cat_and_dog({"By,me\nOn,Monday\nAt,noon\nFor,you\nRows,2\nword,ipa\ncat,K AE T\ndog,D AO G\n"}, "line 6: ");
  CHECK(pairs_in("russian,latin\nда,da\nнет,net\n") == "да|da;нет|net;");
  CHECK(pairs_in("input,output\nup,down\n", {.header = false}) == "input|output;up|down;");
  CHECK(pairs_in("english,french\nhouse,maison\n", {.header = true}) == "house|maison;");
  CHECK(pairs_in("word,W ER D\ntomato,T AH M\n") == "word|W ER D;tomato|T AH M;");
  CHECK(pairs_in("word,ipa\n").empty());
  CHECK(pairs_in("x\t0.1\tunusual\ncat\t0.2\tK AE T\ndog\t0.3\tD AO G\n") == "x|unusual;" + kCatAndDog);

  const char* title_or_pair = "My lexicon\ncat\tK AE T\ndog\tD AO G\n";
  CHECK_REFUSED(pairs_in(title_or_pair), "line 1: expected source<TAB>target, but there is no tab; `skip = 1`");
  check_cat_and_dog({title_or_pair}, "", {.skip = 1});
}

TEST_CASE("columns are chosen by name, by contents or by the user") {
  check_cat_and_dog({"ipa,word\nK AE T,cat\nD AO G,dog\n", "word,source,phones\ncat,a,K AE T\ndog,b,D AO G\n",
                     "word\tphones\tnote\ncat\tK AE T\ndog\tD AO G\tpet\n", ",word,ipa\n0,cat,K AE T\n1,dog,D AO G\n",
                     "0,cat,K AE T\n1,dog,D AO G\n", "cat;0,5;K AE T\ndog;1,0;D AO G\n",
                     "cat\tK AE T\t120\ndog\tD AO G\t7\n", "cat,K AE T,\ndog,D AO G,pet\n"},
                    "`columns` chooses others");
  CHECK(pairs_in("1,one,en\n2,two,en\n3,three,en\n") == "1|one;2|two;3|three;");

  const char* three = "cat\tnoun\tK AE T\ndog\tverb\tD AO G\n";
  CHECK_REFUSED(pairs_in(three), "line 1: there are 3 columns that could be the source and the target");
  CHECK_REFUSED(pairs_in("word,ipa,arpabet\ncat,kat,K AE T\n"), "`columns = ");
  CHECK_REFUSED(pairs_in("id,ipa,count\n1,K AE T,7\n2,D AO G,3\n"), "there are 3 columns that could be");
  check_cat_and_dog({three}, "", {.columns = {"1", "3"}});
  check_cat_and_dog({"Mot,Son,Type\ncat,K AE T,a\ndog,D AO G,b\n"}, "", {.columns = {"mot", "SON"}});
  CHECK(pairs_in("a\tb\n", {.columns = {"2", "1"}}) == "b|a;");
  CHECK_REFUSED(pairs_in(three, {.columns = {"1", "4"}}), "asks for column 4, but there are 3");
  CHECK_REFUSED(pairs_in(three, {.columns = {"1", "1"}}), "twice");
  CHECK_REFUSED(pairs_in(three, {.columns = {"1"}}), "`columns` takes two");
  CHECK_REFUSED(pairs_in("a,b\nc,d\n", {.columns = {"a", "x"}}), "line 1: the header has 0 columns called \"x\"");
}

TEST_CASE("a row that differs from the others is named") {
  CHECK_REFUSED(pairs_in("dog\t1.0\tD AO G\ncat\t\tK AE T\n"), "line 2: column 2 is empty");
  CHECK_REFUSED(pairs_in("dog\tD AO G\tnoun\ncat\t\tK AE T\nus\tAH S\tpronoun\n"), "line 2: column 2 is empty");
  CHECK_REFUSED(pairs_in("word\tipa\tnote\ncat\t\tK AE T\n"), "line 2: column 2 (\"ipa\") is empty");
  CHECK_REFUSED(pairs_in("a,A\nb,c,B\nd,D\n"), "line 2: there are 3 columns, but other lines have 2");
  CHECK_REFUSED(pairs_in("word,ipa,\na,A,\nb,c,B,\n"), "line 3: there are 3 columns, but the header has 2");
  CHECK_REFUSED(pairs_in("a\tA\nb\tB\t7\n"), "line 2: there are 3 columns");
  CHECK_REFUSED(pairs_in("a\tA\nb B\n"), "line 2: expected source<TAB>target, but there is no tab");
  CHECK_REFUSED(pairs_in("cat,K AE T\n,D AO G\n"), "line 2: expected source,target, but one of them is empty");
  CHECK_REFUSED(pairs_in("word\tipa\n\tK AE T\n\tD AO G\n"),
                "line 2: expected source<TAB>target, but one of them is empty");
  CHECK_REFUSED(pairs_in("a,A\nb,\n"), "line 2: expected source,target, but one of them is empty");
  CHECK_REFUSED(pairs_in("cat K AE T\n", {.format = PairFormat::kPairs}), "line 1: expected source<TAB>target");
}

TEST_CASE("tabs, commas and semicolons are read alike") {
  for (const char separator : {'\t', ',', ';'}) {
    CAPTURE(separator);
    const auto table = [&](std::string text) {
      std::ranges::replace(text, '|', separator);
      return text;
    };
    for (const char* text :
         {"pronunciation|word\nK AE T|cat\nD AO G|dog\n", "Wort|Aussprache\ncat|K AE T\ndog|D AO G\n",
          "English|French\ncat|K AE T\ndog|D AO G\n", "cat||K AE T\ndog||D AO G\n", "|cat|K AE T|\n|dog|D AO G|\n",
          "1||cat|K AE T\n2||dog|D AO G\n", "word|note|ipa\ncat||K AE T\ndog||D AO G\n",
          "cat|1.0||K AE T\ndog|0.5||D AO G\n", "\"word\"|\"ipa\"\n\"cat\"|\"K AE T\"\n\"dog\"|\"D AO G\"\n",
          "Title||\n||\ncat||K AE T\ndog||D AO G\n"}) {
      CHECK_MESSAGE(pairs_in(table(text)) == kCatAndDog, text);
    }
    for (const char* header :
         {"english|french\n", "Deutsch|Englisch\n", "en|fr\n", "French text|text_english\n", "Title\nen|fr\n"}) {
      CHECK(pairs_in(table(header + std::string("house|maison\n"))) == "house|maison;");
    }
    CHECK(pairs_in(table("house|maison\nenglish|anglais\n")) == "house|maison;english|anglais;");
    CHECK(pairs_in(table("english|anglais\ngerman|allemand\n")) == "english|anglais;german|allemand;");
    CHECK(pairs_in(table("\"5\"\"\"|F AY V\n")) == "5\"|F AY V;");
    CHECK_REFUSED(pairs_in(table("up|down\ninput|output\n")), "line 2: this looks like a header, but");
    for (const char* text :
         {"cat|K AE T\ndog(2)|D AO G\n", "cat|K AE T\ndog|D AO G # the pet\n", "cat|1.0 K AE T\ndog|D AO G\n",
          "cat|1 K AE T\ndog|1 D AO G\n", "cat 1.0|K AE T\ndog 0.5|D AO G\n", "cat|K AE T 0.5\ndog|D AO G\n"}) {
      CAPTURE(text);
      CHECK_REFUSED(pairs_in(table(text), {.separator = separator}),
                    "give `format = kDictionary` if it is, or `format = k");
      CHECK(pairs_in(table(text), {.format = PairFormat::kDictionary, .separator = separator}) == kCatAndDog);
    }
  }
}

TEST_CASE("several pronunciations on a line are several references") {
  CHECK(pairs_in("roxeto\t/ɾɔʃɛtɔ/, /ʁɔʃɛtɔ/, /x/\nrua\t/ɾuɐ/\n") ==
        "roxeto|/ɾɔʃɛtɔ/;roxeto|/ʁɔʃɛtɔ/;roxeto|/x/;rua|/ɾuɐ/;");
  CHECK(pairs_in("a\t[a], [b c]\nhi\tHello, world\n") == "a|[a];a|[b c];hi|Hello, world;");
  for (const std::string between : {",", "; ", " , "}) CHECK(pairs_in("a\t/a/" + between + "[b]\n") == "a|/a/;a|[b];");
  CHECK(pairs_in("a, b\t/a, b/\n", kAsDictionary) == "a, b|/a, b/;");
  CHECK_REFUSED(pairs_in("cat\tkat, kɑt\ndog\tdɔg\n"), "second pronunciation");
  CHECK_REFUSED(pairs_in("cat\tK AE T, K AA T\n"), "second pronunciation");
  CHECK(pairs_in("cat\tK AE T, K AA T\n", kAsDictionary) == "cat|K AE T;cat|K AA T;");
}

TEST_CASE("marks that only resemble a dictionary's are text, and under kPairs all are") {
  CHECK(pairs_in("a,b\tA # B\n#\tHH AE SH\nc#\tS IY #\n##ing\tIH NG\n") ==
        "a,b|A # B;#|HH AE SH;c#|S IY #;##ing|IH NG;");
  CHECK(pairs_in("\"Hello\"\tBonjour\n\"quote\tguillemet\n") == "\"Hello\"|Bonjour;\"quote|guillemet;");
  CHECK(pairs_in("word\tipa\n# a(2)\t1.0 /a/, /b/ # note\n", {.format = PairFormat::kPairs}) ==
        "word|ipa;# a(2)|1.0 /a/, /b/ # note;");
  check_cat_and_dog({"a\tb\ncat\t\tK AE T\ndog\tD AO G\n"}, "", {.header = true});
}

TEST_CASE("sentences are no dictionary, whatever stands beside them") {
  CHECK(pairs_in("Yes.\t1115\tJa, danke.\nNo.\t1195\tNein, leider nicht.\n") ==
        "Yes.|Ja, danke.;No.|Nein, leider nicht.;");
  CHECK(pairs_in("Fine?\t0.93\tBien, merci beaucoup.\nWe won\t0.71\tNous sommes #1\n") ==
        "Fine?|Bien, merci beaucoup.;We won|Nous sommes #1;");
  CHECK(pairs_in("when\tplease, before eleven\n;;;\tcrying\n") == "when|please, before eleven;;;;|crying;");
}

TEST_CASE("only a header is taken for one") {
  for (const char* header : {"English words/sentences,French words/sentences\n", "eng,rus\n", "en,hi\n",
                             "en_US,fr_FR\n", "anglais,français\n", "word,translation\n"}) {
    CHECK(pairs_in(header + std::string("de,da\nhouse,maison\n")) == "de|da;house|maison;");
  }
  CHECK(pairs_in("target,source\nanglais,English\nchat,cat\n") == "English|anglais;cat|chat;");
  CHECK(warnings_in("it\tes\nhouse\tHaus\n").find("taken for a header") != std::string::npos);
  const std::string numbers = "10\tten\n11\televen\n12\ttwelve\n", phones = "cat\tK AE T\ndog\tD AO G\n";
  for (const std::string& text : std::vector<std::string>{
           "Speak English.\tParle anglais.\n", "English\tanglais\n", "AR\tArabic\n",
           "1st\tfirst\n2nd\tsecond\n" + numbers, "inf\tinfinity\n" + numbers, "-pau-\tpau\nsil\tsil_S\n" + phones,
           "cd\tCD-диск\nyes\tда\nno\tнет\n", "thank you\tmerci\nsee you\tà bientôt\n#\tnumber sign\n%\tpercent\n"}) {
    CHECK_MESSAGE(std::ssize(file_of(text, {}).pairs) == std::ranges::count(text, '\n'), text);
  }
}

TEST_CASE("only a comment is taken for one") {
  CHECK(pairs_in(";;; x\ncat\tK AE T\n#sharp SH AA R P\nrat R AE T\n") == "cat|K AE T;#sharp|SH AA R P;rat|R AE T;");
  CHECK(pairs_in("\"one\n#tag\ntwo\",salut\na,b\nc,d\ne,f\n") == "one #tag two|salut;a|b;c|d;e|f;");
  check_cat_and_dog({"# pronunciation\tword\nK AE T\tcat\nD AO G\tdog\n"}, "chooses others");
  CHECK_REFUSED(pairs_in("# of items\tnombre\ncat\tchat\n"), "line 1: this could be a comment or a pair");
  check_cat_and_dog({"cat\tK AE T\n# rat\tR AE T\ndog\tD AO G\n"}, "comment was left out",
                    {.format = PairFormat::kCsv});
}

TEST_CASE("tables with tabs may have quotes and empty columns") {
  check_cat_and_dog({"word\tipa\n\"cat\"\t\"K AE T\"\n\"dog\"\t\"D AO G\"\n",
                     "word\tipa\ncat\t\"K AE\nT\"\ndog\tD AO G\n", "cat\t1.0\tK AE T\t\ndog\tD AO G\t\n",
                     "cat\t\t1.0\tK AE T\ndog(2)\t\t1.0\tD AO G\n", "cat\t1.0\tK AE T\ndog 1.0 D AO G\n"},
                    "");
  check_cat_and_dog({"word\tipa\tn\n\"cat\"\tK AE T\t1\ndog\tD AO G\t2\n"}, "chooses others");
}

TEST_CASE("an encoding is read if it is named, and is otherwise refused by naming the field") {
  const std::u16string text = u"\uFEFFné😀\tN\u010A\r\nb\tB";
  for (const bool big_endian : {false, true}) {
    CHECK(pairs_in(in_utf16(text, big_endian), {.encoding = "utf-16"}) == "né😀|N\u010A;b|B;");
    CHECK_REFUSED(pairs_in(in_utf16(text, big_endian)), "name its encoding, as in `encoding = \"UTF-16\"`");
  }
  CHECK(pairs_in("n\xE9 N EY\n", {.encoding = "Latin-1"}) == "né|N EY;");
  CHECK(pairs_in("\xE4\xE0 D A\n", {.encoding = "windows-1251"}) == "да|D A;");
  CHECK(pairs_in("\xD4\xD0 D A\n", {.encoding = "ISO-8859-5"}) == "да|D A;");
  CHECK(pairs_in("\x93\xFA H I\n", {.encoding = "Shift_JIS"}) == "日|H I;");
  CHECK(pairs_in({"\0\1\xF6\0\0\0\0\t\0\0\0A", 12}, {.encoding = "UTF-32BE"}) == "😀|A;");
  CHECK_REFUSED(pairs_in("a A\nn\xE9 N EY\n"),
                "line 2: the text is not UTF-8; name its encoding, as in `encoding = \"CP1252\"`");
  CHECK(pairs_in("\x9Cuf\x92 E F\n", {.encoding = "CP1252"}) == "œuf’|E F;");
  CHECK_REFUSED(pairs_in("a A\nn\xE9 N EY\n", {.encoding = "ASCII"}), "line 2: the text is not ASCII");
  CHECK_REFUSED(pairs_in(in_utf16(text) + 'x', {.encoding = "UTF-16"}), "line 2: the text is not UTF-16");
  CHECK_REFUSED(pairs_in("", {.encoding = "klingon"}), "the encoding \"klingon\" is unknown");

  // Characters straddle the blocks that are converted at once.
  std::u16string many = u"\uFEFF";
  for (int i = 0; i < 30000; ++i) many += u"😀\tb\n";
  const PairFile file = file_of(in_utf16(many), {.encoding = "UTF-16"});
  CHECK(std::ranges::count(file.pairs, "😀", &Pair::source) == 30000);

  std::istringstream broken(in_utf16(u"\uFEFFa\n") + std::string("\0\xDC\n\0", 4) + in_utf16(u"é\n"));
  std::vector<std::string> lines;
  read_encoded_lines(broken, "UTF-16", [&](const std::vector<std::string>& some) {
    lines.insert(lines.end(), some.begin(), some.end());
    return true;
  });
  CHECK(lines == std::vector<std::string>{"a", "\xFF", "é"});
}

TEST_CASE("a line past the limit is refused before more is read") {
  std::string endless = "a A\n";
  for (int i = 0; i < 100000; ++i) endless += "é";
  std::istringstream stream(endless);
  CHECK_REFUSED(read_pair_file(stream), "line 2: the text is longer than the limit");
  CHECK(stream.tellg() < 2 * kMaxLineBytes);
}
