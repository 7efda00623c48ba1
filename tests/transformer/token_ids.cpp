// Usage: token_ids FOLDER < texts
// For each text, which ends in a byte 0xFF, prints a line of its token ids.
#include <iostream>

#include "tokeniser.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const heed::examples::Tokeniser tokeniser = heed::examples::load_tokeniser(argv[1]);
  for (std::string text; std::getline(std::cin, text, '\xff');) {
    for (const heed::Index id : tokeniser.marked(tokeniser.ids(text))) std::cout << id << ' ';
    std::cout << '\n';
  }
}
