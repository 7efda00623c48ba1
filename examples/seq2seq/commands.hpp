// What the seq2seq program's commands do, once their flags are read. Each returns the exit status.
#pragma once

#include <string>

#include "data.hpp"
#include "heed/seq2seq.hpp"
#include "recipe.hpp"

namespace heed::examples {

struct Arguments {
  std::string data;
  DataFlags data_flags;
  std::string model;
  GivenSettings settings;  // train
  std::string validation_data;
  bool replace = false;
  seq2seq::DecodingOptions decoding;
  bool scores = false;    // predict: print source, prediction and log-probability
  double validation = 0;  // evaluate: only the share that training held out
  std::string source;     // align
  std::string picture;
};

int train(const Arguments& arguments);
int predict(const Arguments& arguments);
int evaluate(const Arguments& arguments);
int align(const Arguments& arguments);

// Throws if writing `output` would destroy `input`.
void check_distinct(const std::string& output, const std::string& input);

}  // namespace heed::examples
