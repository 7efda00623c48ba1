// The last step, for pronouncing dictionaries: what their entries hold beside a word and its phones.
#pragma once

#include <unordered_set>

#include "seq2seq/reading/rows.hpp"

namespace heed::seq2seq::detail {

// The words of some texts, which must outlive it.
struct Symbols {
  void add(std::string_view text);
  // Each text has several, and they are short.
  bool are_phones() const { return 2 * count >= 3 * texts && characters <= 3 * count && texts > 0; }
  bool could_be_phones() const;

  std::unordered_set<std::string_view> all;
  Index texts = 0, count = 0, characters = 0, longest = 0, marked = 0;
};

std::string_view without_comment(std::string_view text);
bool is_cmudict_comment(std::string_view text);

// Whether the lines end in phones, and have CMUdict's comments or numbers in columns of their own.
bool is_dictionary_with_tabs(std::span<const Line> lines);

// Kaldi and the Aligner put numbers in columns between the word and its phones, for some entries or for all. Removes
// those, and returns whether there were any.
bool drop_number_columns(std::vector<Row>& rows);

// Where no cell has several phones, each has a column of its own.
void join_phone_columns(std::vector<Row>& rows);

// Leaves out variant numbers, comments and probabilities.
void clean_entries(std::vector<Pair>& entries, bool keeps_whole_numbers);

// Makes a pair of each pronunciation in "/a/, /b/" and, in a dictionary, in "A B, A C".
void split_alternatives(std::vector<Pair>& pairs, bool is_dictionary);

// Each refuses pairs whose layout was guessed, and names the option that settles it.
void check_is_dictionary(const std::vector<Pair>& entries, Warnings& warnings);
void check_is_no_dictionary(const std::vector<Pair>& pairs, bool is_plain);  // two columns with tabs

}  // namespace heed::seq2seq::detail
