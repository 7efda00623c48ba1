// The adapter for plain vectors copies the rows side by side. It then makes the same call as an Eigen user, but leaves
// small problems to the formula.
// with small problems left to the formula.
#include "heed/vectors.hpp"

#include "attention/forward.hpp"
#include "base/errors.hpp"

namespace heed {
namespace {

using detail::refuse;

class RowMajor {
 public:
  RowMajor(std::size_t rows, std::size_t width) : rows_(rows), width_(width), numbers_(rows * width) {}

  RowMajor(const char* name, const Rows& rows) : rows_(rows.size()) {
    if (rows.empty()) refuse(name, " have no rows, and so no width");
    width_ = rows.front().size();
    for (std::size_t i = 0; i < rows_; ++i) {
      if (rows[i].size() == width_) continue;
      refuse(name, " are ragged: row ", i, " has ", rows[i].size(), " entries, but row 0 has ", width_);
    }
    numbers_.reserve(rows_ * width_);
    for (const auto& row : rows) numbers_.insert(numbers_.end(), row.begin(), row.end());
  }

  std::size_t width() const { return width_; }

  detail::Tensor tensor() const {
    return detail::tensor_of(View<const double>(numbers_.data(), {1, 1, rows_, width_}), detail::Form::matrix);
  }

  Rows to_rows() const {
    Rows rows;
    rows.reserve(rows_);
    for (std::size_t i = 0; i < rows_; ++i) rows.emplace_back(&numbers_[i * width_], &numbers_[i * width_] + width_);
    return rows;
  }

 private:
  std::size_t rows_, width_ = 0;
  std::vector<double> numbers_;
};

// No queries have no width of their own, so they get the one that fits the keys.
RowMajor queries_for(const Rows& queries, const RowMajor& keys, const Options& options) {
  if (!queries.empty()) return {"queries", queries};
  const Index kv_heads = options.kv_heads.value_or(options.heads);
  return {0, keys.width() *
                 static_cast<std::size_t>(kv_heads > 0 && options.heads > kv_heads ? options.heads / kv_heads : 1)};
}

// The head counts have been checked.
detail::Request request_for(const detail::Inputs& inputs, const Options& options) {
  const Index width =
      detail::larger(inputs.keys.shape[3], inputs.values.shape[3]) / options.kv_heads.value_or(options.heads);
  if (inputs.queries.shape[2] > 50 || inputs.keys.shape[2] > 50 || width > 32) return {};
  return {detail::Path::formula};
}

}  // namespace

Rows attention(const Rows& queries, const Rows& keys, const Rows& values) {
  return attention(queries, keys, values, {});
}

Rows attention(const Rows& queries, const Rows& keys, const Rows& values, const Options& options) {
  const RowMajor K("keys", keys), V("values", values), Q = queries_for(queries, K, options);
  const detail::Inputs inputs{Q.tensor(), K.tensor(), V.tensor()};
  RowMajor output(queries.size(), static_cast<std::size_t>(detail::result_width(inputs, options)));
  detail::attend(inputs, options, {output.tensor()}, request_for(inputs, options));
  return output.to_rows();
}

Rows attention_weights(const Rows& queries, const Rows& keys, const Options& options) {
  const RowMajor K("keys", keys), Q = queries_for(queries, K, options);
  const detail::Inputs inputs{Q.tensor(), K.tensor()};
  RowMajor weights(queries.size(), static_cast<std::size_t>(detail::result_width(inputs, options)));
  detail::attend(inputs, options, {{}, {}, {}, weights.tensor()}, request_for(inputs, options));
  return weights.to_rows();
}

}  // namespace heed
