#include "io/json.hpp"

#include <string>
#include <utility>
#include <vector>

#include "base/errors.hpp"

namespace heed::detail {
namespace {

using nlohmann::json;

// The destructor of an empty list or object allocates nothing.
void take_apart(json& value) {
  if (!value.is_structured()) return;
  for (json& part : value) take_apart(part);
  value.clear();
}

// The handler of json::sax_parse. Every value goes straight to its place in the document.
class JsonBuilder {
 public:
  JsonBuilder(json& root, std::size_t most_depth) : next_(&root), most_depth_(most_depth) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(json::number_integer_t value) { return add(value); }
  bool number_unsigned(json::number_unsigned_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(json::binary_t& /*value*/) { return false; }

  bool start_object(std::size_t /*size*/) { return open(json::value_t::object); }
  bool start_array(std::size_t /*size*/) { return open(json::value_t::array); }
  bool end_object() { return end_array(); }
  bool end_array() {
    open_.pop_back();
    return true;
  }

  bool key(const std::string& name) {
    next_ = &(*open_.back())[name];
    take_apart(*next_);  // The last value of a repeated key counts.
    return true;
  }

  static bool parse_error(std::size_t /*place*/, const std::string& /*token*/, const json::exception& error) {
    refuse("it is not valid JSON in UTF-8: ", std::string_view(error.what()).substr(0, 200));
  }

 private:
  bool add(json value) {
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    return true;
  }

  bool open(json::value_t type) {
    require(open_.size() < most_depth_, "it is nested too deeply");
    add(type);
    open_.push_back(next_);
    return true;
  }

  std::vector<json*> open_;
  json* next_;
  std::size_t most_depth_;
};

}  // namespace

// Once the other constructor has ended, an exception runs the destructor.
JsonDocument::JsonDocument(std::string_view text, std::size_t most_depth) : JsonDocument() {
  JsonBuilder builder(root_, most_depth);
  json::sax_parse(text, &builder);
}

JsonDocument::~JsonDocument() { take_apart(root_); }

}  // namespace heed::detail
