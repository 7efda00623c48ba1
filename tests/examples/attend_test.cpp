// Runs the program as a user does.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "scratch.hpp"
#include "shell.hpp"

namespace {

struct Attend {
  Scratch scratch;
  std::string out, err;

  // Returns the exit status. `input` is both standard input and the file in.json.
  int run(const std::string& input, const std::string& flags) {
    scratch.write("in.json", input);
    const int status = run_in(scratch / ".", ATTEND_PROGRAM, "<in.json >out 2>err " + flags);
    out = scratch.read("out");
    err = scratch.read("err");
    return status;
  }

  // Every number printed, in order.
  std::vector<double> numbers(const std::string& input, const std::string& flags = "") {
    const int status = run(input, flags);
    REQUIRE_MESSAGE(status == 0, err);
    std::vector<double> result;
    for (std::size_t at = 0, length = 0; (at = out.find_first_of("-0123456789", at)) != std::string::npos;
         at += length) {
      result.push_back(std::stod(out.substr(at), &length));
    }
    return result;
  }

  void gives(const std::string& input, const std::string& flags, const std::vector<double>& expected) {
    INFO(input, " ", flags);
    const std::vector<double> found = numbers(input, flags);
    REQUIRE(found.size() == expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) CHECK_MESSAGE(std::abs(found[i] - expected[i]) < 1e-14, out);
  }

  void refuses(const std::string& input, const std::string& flags, const std::string& cause) {
    INFO(input.substr(0, 200), " ", flags);
    CHECK(run(input, flags) == 1);
    CHECK(out.empty());
    CHECK_MESSAGE(contains(err, cause), err);
    CHECK(std::count(err.begin(), err.end(), '\n') == 1);
    CHECK(err.size() < 400);
  }
};

// Three tokens whose scores are all zero, so that a query gets the mean of the values it sees.
std::string level(const std::string& more = "") {
  return R"({"queries": [[0],[0],[0]], "keys": [[0],[0],[0]], "values": [[1],[3],[8]])" + more + "}";
}

std::string two_heads(const std::string& more = "") {
  return R"({"queries": [[0,0]], "keys": [[0,0],[0,0]], "values": [[1,10],[3,30]])" + more + "}";
}

std::string zeros(int count) {
  std::string rows = "[[0]";
  for (int i = 1; i < count; ++i) rows += ",[0]";
  return rows + "]";
}

std::string square(int tokens) {
  return "{\"queries\":" + zeros(tokens) + ",\"keys\":" + zeros(tokens) + ",\"values\":" + zeros(tokens) + "}";
}

TEST_CASE_FIXTURE(Attend, "attend: reads a file or standard input, and prints JSON") {
  const std::string input = R"({"queries": [[1,0]], "keys": [[1,0],[1,0]], "values": [[2,4],[6,8]]})";
  scratch.write("empty", "");
  for (const char* source : {"", "-", "in.json <empty"}) {
    CHECK(run(input, source) == 0);
    CHECK(out == "{\n  \"output\": [\n    [4.0,6.0]\n  ]\n}\n");
  }
  gives("\xEF\xBB\xBF\r\n" + input + "\r\n", "--weights", {4, 6, 0.5, 0.5});
  CHECK(contains(out, "],\n  \"weights\": [\n"));
  CHECK(run("", "--help") == 0);
  CHECK(contains(out, "--causal"));
}

TEST_CASE_FIXTURE(Attend, "attend: numbers round-trip") {
  CHECK(
      numbers(
          R"({"queries": [[0]], "keys": [[0]], "values": [[0.30000000000000004, -1.7976931348623157e308, 1e-300]]})") ==
      std::vector<double>{0.30000000000000004, -1.7976931348623157e308, 1e-300});
}

TEST_CASE_FIXTURE(Attend, "attend: every flag reaches the library") {
  const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
  const std::string scored = R"({"queries": [[1]], "keys": [[0],[2]], "values": [[0],[1]]})";
  gives(scored, "--scale -0.5", {logistic(-1)});
  gives(scored, "--softcap 3", {logistic(3 * std::tanh(2.0 / 3))});
  gives(scored, "--alibi-slopes 0.5 --query-offset 0 in.json", {logistic(1.5)});
  gives(scored, "--alibi --query-offset at_end", {logistic(2 + 1.0 / 256)});
  gives(level(), "--causal --threads 2", {1, 2, 4});
  gives(level(), "--causal --query-offset -1", {0, 1, 2});
  gives(level(), "--causal --query-offset at_end --key-lengths 2", {0, 1, 2});
  gives(level(), "--window-left 0 --window-right 1", {2, 5.5, 8});
  gives(level(), "--causal --window-left 0 --global-keys 1", {1, 2, 4.5});
  gives(level(), "--query-lengths 2", {4, 4, 0});
  gives(level(), "--query-starts 0,2,3", {2, 2, 8});
  gives(level(), "--query-starts 0,2,3 --key-starts 0,1,3", {1, 1, 5.5});
  gives(two_heads(), "--heads 2 --sinks -800,0", {2, 40.0 / 3});
  gives(R"({"queries": [[0,0]], "keys": [[0]], "values": [[7]]})", "--heads 2 --kv-heads 1", {7, 7});

  const std::vector<double> dropped = numbers(square(8), "--weights --dropout 0.5");
  CHECK(std::count(dropped.begin(), dropped.end(), 0.25) > 16);
  CHECK(dropped != numbers(square(8), "--weights --dropout 0.5 --dropout-seed 1"));
}

TEST_CASE_FIXTURE(Attend, "attend: fast precision rounds, but loses no number") {
  std::string rows;
  for (int i = 0; i < 64 * 32; ++i)
    rows += (i == 0 ? "[[" : i % 32 == 0 ? "],[" : ",") + std::to_string(std::sin(i * i));
  const std::string input =
      "{\"queries\":" + rows + "]],\"keys\":" + rows + "]],\"values\":" + rows + "]],\"bias\":[1]}";
  const std::vector<double> full = numbers(input, "--precision full"), fast = numbers(input, "--precision fast");
  REQUIRE(fast.size() == full.size());
  CHECK(fast != full);
  for (std::size_t i = 0; i < full.size(); ++i) REQUIRE(std::abs(fast[i] - full[i]) < 4e-4);
  CHECK(numbers(R"({"queries": [[0]], "keys": [[0]], "values": [[1e300]]})", "--precision fast").at(0) == 1e300);
  refuses(level(), "--precision half", "--precision");
}

TEST_CASE_FIXTURE(Attend, "attend: a mask and a bias come from the file") {
  gives(level(R"(, "mask": [true, false, true])"), "", {4.5, 4.5, 4.5});
  gives(level(R"(, "mask": [[1,0,0], [0,0,0], [0,1,1]], "bias": null)"), "", {1, 0, 5.5});
  gives(level(R"(, "bias": [["-inf", 5, 5]])"), "", {5.5, 5.5, 5.5});
  gives(two_heads(R"(, "bias": [[[0, "-inf"]], [["-inf", 0]]])"), "--heads 2 --weights", {1, 30, 1, 0, 0, 1});
}

TEST_CASE_FIXTURE(Attend, "attend: takes neighbours, grids and top keys") {
  gives(level(R"(, "neighbours": [[], [2, 0, 0], [1]])"), "", {0, 10.0 / 3, 3});
  gives(level(R"(, "neighbours": [[], [], []])"), "", {0, 0, 0});
  gives(level(R"(, "neighbours": [[0, -1], [1, 2], [2, 0]], "edge_bias": [0, "-inf", 0, 1, 1])"), "", {1, 8, 4.5});
  const std::string by_head = two_heads(R"(, "neighbours": [[1, 0]], "edge_bias": [[0, "-inf"], ["-inf", 0]])");
  gives(by_head, "--heads 2 --weights", {3, 10, 0, 1, 1, 0});
  gives(by_head, "--heads 2 --precision fast", {3, 10});
  gives(level(), "--grid 3 --grid-window 2", {2, 2, 5.5});
  gives(level(), "--grid 1,3 --grid-window 1,3 --grid-mode cut", {2, 4, 5.5});
  gives(level(), "--grid 3 --grid-window 2 --grid-dilation 2", {4.5, 3, 4.5});
  gives(level(), "--grid 3 --grid-window 2 --grid-mode blocks --grid-shift 1", {1, 5.5, 5.5});
  gives(level(R"(, "bias": [0, 0, 0])"), "--top-keys 2", {2, 2, 2});
  CHECK(numbers(square(40000), "--grid 200,200 --grid-window 3,3").size() == 40000);  // past the limit for dense scores

  refuses(level(R"(, "neighbours": [[0], [3], []])"), "", "row 1 of neighbours holds 3, but there are 3 keys");
  refuses(level(R"(, "neighbours": [[0], [0.5]])"), "", "neighbours[1][0]: expected a key's index");
  refuses(level(R"(, "edge_bias": [0])"), "", "edge_bias needs neighbours");
  refuses(level(), "--grid 2,2 --grid-window 1,1", "the grid has 4 cells");
  refuses(level(), "--grid 3", "grid.window has 0 entries");
}

TEST_CASE_FIXTURE(Attend, "attend: a table that does not fit is described in the file's own terms") {
  const std::pair<const char*, const char*> cases[] = {
      {R"(, "mask": [true, false])", "mask: expected 3 entries in a row, one for each key, or 1 for all, found 2"},
      {R"(, "bias": [[0], [0]])", "bias: expected 3 rows, one for each query"},
      {R"(, "mask": [[[1]], [[1]]])", "mask: expected 1 matrices, one for each head, found 2"},
      {R"(, "neighbours": [[0]])", "neighbours: expected 3 rows"},
      {R"(, "neighbours": [[0], [], [1]], "edge_bias": [0])", "edge_bias: expected 2 rows, one for each edge"},
      {R"(, "neighbours": [[0], [], []], "edge_bias": [[0, 0]])", "edge_bias: expected 1 entries in a row"}};
  for (const auto& [more, cause] : cases) refuses(level(more), "", cause);
}

TEST_CASE_FIXTURE(Attend, "attend: draws the chosen heads with their labels") {
  const std::string input = two_heads(R"(, "query_labels": ["<s>"], "labels": ["a", "b"])");
  gives(input, "--heads 2 --svg all.svg --title Title", {2, 20});
  for (const char* text : {">head 0<", ">head 1<", ">&lt;s&gt;<", ">b<", ">Title<"}) {
    CHECK(contains(scratch.read("all.svg"), text));
  }
  gives(input, "--heads 2 --svg one.svg --head 1", {2, 20});
  CHECK(contains(scratch.read("one.svg"), ">head 1<"));
  CHECK_FALSE(contains(scratch.read("one.svg"), ">head 0<"));
}

TEST_CASE_FIXTURE(Attend, "attend: takes names and text outside ASCII") {
  std::ofstream(scratch / "." / U"入力.json") << level();
  REQUIRE(run("", "入力.json --svg né.svg --title да😀") == 0);
  std::filesystem::rename(scratch / "." / U"né.svg", scratch / "drawn");
  CHECK(contains(scratch.read("drawn"), ">да😀<"));
}

TEST_CASE_FIXTURE(Attend, "attend: a bad file gets one line that names the key and row") {
  refuses("", "", "empty");
  refuses("[1]", "", "expected an object");
  refuses(level() + level(), "", "not JSON");
  refuses(R"({"queries": [[1]], "keys": [[1]]})", "", "values: the key is missing");
  refuses(R"({"keys": [[1,2], [1,2], [1]]})", "", "keys[2]: this row has length 1, but the first has length 2");
  refuses(R"({"keys": [[1], ["a\nb"]]})", "", R"(keys[1][0]: expected a number, found the string "a\nb")");
  refuses(R"({"keys": [[1], [null]]})", "", "keys[1][0]: expected a number, found null");
  refuses(R"({"keys": [[1], [NaN]]})", "", "keys[1][0]: not JSON");
  refuses(R"({"keys": [[1], [1e999]]})", "", "keys[1][0]: \"1e999\" is too large");
  refuses(R"({"keys": [[1], ["-inf"]]})", "", "keys[1][0]: expected a number");
  refuses(R"({"keys": [[1], [2)", "", "keys[1][1]: not JSON");
  refuses(R"({"keys": [1, 2]})", "", "keys[0]: expected a list");
  refuses(R"({"keys": {"a": 1}})", "", "keys: expected a list, found an object");
  refuses(R"({"keys": [[]]})", "", "keys[0]: the list is empty");
  refuses(R"({"bias": [-Infinity]})", "", "the string \"-inf\"");
  refuses(R"({"mask": [[true], true]})", "", "mask[1]: expected a list");
  refuses(R"({"mask": [true, [true]]})", "", "mask[1]: expected true, false");
  refuses(R"({"mask": [0, -10000]})", "", "mask[1]: expected true, false");
  refuses("{\"labels\": [\"a\", \"\xE9t\xE9\"]}", "", "labels[1]: not UTF-8");
  refuses(std::string("\xFF\xFE{\0}\0", 6), "", "not UTF-8");
  refuses(std::string("{\0}\0", 4), "", "not UTF-8");
  for (const char* text :
       {R"({"keys": [[1],]})", "{'keys': 1}", "{“keys”: 1}", "{\"labels\": [\"é\" \"è\"]}", "{,\xE9"}) {
    refuses(text, "", "not JSON: ");
    CHECK_FALSE(contains(err, "UTF-8"));
  }
  refuses(level(R"(, "keys": [[1]])"), "", "keys: the key appears twice");
  refuses(level(", \"" + std::string(5000, 'x') + "\": 1"), "", "unknown key");
  refuses(level(R"(, "labels": ["a"])"), "", "labels: 1 labels for 3 queries");
  refuses(R"({"queries": [[1]], "keys": [[1,2]], "values": [[1]]})", "", "keys");
}

TEST_CASE_FIXTURE(Attend, "attend: input past a limit is refused") {
  refuses("{\"bias\": " + std::string(100000, '['), "",
          "bias[0][0][0]: expected a number or \"-inf\", found a list nested");
  refuses(std::string((64 << 20) + 1, ' '), "", "limit of 64 MiB");
  refuses(square(32769), "", "too many scores");
  refuses(square(4097), "--weights", "too many weights");
  refuses(square(1025), "--svg big.svg", "too many cells");
}

TEST_CASE_FIXTURE(Attend, "attend: the limit counts visible scores") {
  const std::string input = square(40000);
  for (const char* flags :
       {"--causal --window-left 8", "--window-left 2 --window-right 2 --global-keys 3", "--key-lengths 5",
        "--query-lengths 5", "--causal --query-offset -39990", "--query-starts 0,39999,40000 --key-starts 0,1,40000"}) {
    CHECK_MESSAGE(numbers(input, flags).size() == 40000, flags);
  }
  std::string mask = R"({"mask": [1)";
  for (int j = 1; j < 40000; ++j) mask += ",0";
  CHECK(numbers(mask + "]," + input.substr(1)).size() == 40000);
  refuses(square(46341), "--causal", "1073767311, and the limit is 1073741824");
  refuses(input, "--window-left 0 --window-right 0 --global-keys 30000", "too many scores");
  refuses(input, "--window-left 9223372036854775807 --window-right 9223372036854775807", "too many scores");
}

TEST_CASE_FIXTURE(Attend, "attend: a bad flag or path is named, and nothing is lost") {
  scratch.write("old.svg", "old");
  refuses(level(), "--svg old.svg --scale inf", "scale");
  refuses(level(), "--svg old.svg --head 1", "--head must lie between 0 and 0");
#ifndef _WIN32  // whose arguments are Unicode
  refuses(level(), "--svg old.svg --title '\xE9'", "--title");
#endif
  CHECK(scratch.read("old.svg") == "old");
  refuses(level(), "in.json --svg ./in.json", "would overwrite the input");
  refuses(level(), "--svg missing/new.svg", "cannot write missing/new.svg");
  refuses(level(), "missing.json", "cannot read missing.json");
  refuses(level(), ".", "is a directory");
  refuses(level(), "--heads 0", "--heads");
  refuses(level(), "--query-offset 1x", "--query-offset");
  refuses(level(), "--casual", "--casual");
#ifndef _WIN32  // whose shell cannot close a stream
  refuses(level(), ">&-", "standard output");
#endif
}

}  // namespace
