#include "heed/norm.hpp"

#include <cmath>

#include "base/errors.hpp"
#include "nn/kernels/layer_kernels.hpp"
#include "nn/row_blocks.hpp"

namespace heed::detail {
namespace {

Index checked_norm_width(const Tensor& x, const NormOptions& options) {
  if (!(options.epsilon >= 0) || std::isinf(options.epsilon)) {
    refuse("epsilon is ", options.epsilon, ", but must be finite and not negative");
  }
  return head_width_of(x, options.heads);
}

// The row in place, or in `copy`.
template <class T>
const T* contiguous(const Matrix& row, std::vector<T>& copy) {
  if (!row.given() || (row.type == kTypeOf<T> && row.col_step == 1)) return static_cast<const T*>(row.data);
  copy.resize(static_cast<std::size_t>(row.cols));
  kernels_for(kTypeOf<T>).copy(row, row_major(copy.data(), 1, row.cols, row.cols));
  return copy.data();
}

template <class T>
class CheckedNorm {
 public:
  CheckedNorm(NormKind kind, const Tensor& x, const Tensor& weight, const Tensor& bias, const NormOptions& options) {
    const Index width = checked_norm_width(x, options);
    terms_ = {width, contiguous(feature_row("weight", weight, width), weight_),
              contiguous(feature_row("bias", bias, width), bias_), options.epsilon, kind == NormKind::kLayer};
    if (terms_.weight != nullptr) return;
    weight_.assign(static_cast<std::size_t>(width), 1);
    terms_.weight = weight_.data();
  }

  const NormTerms<T>& terms() const { return terms_; }

 private:
  std::vector<T> weight_, bias_;
  NormTerms<T> terms_;
};

template <class T>
void write_column_sums(const Matrix& total, const MatrixOf<T>& shares) {
  for (Index j = 0; j < total.cols; ++j) {
    double sum = 0;
    for (Index i = 0; i < shares.rows; ++i) sum += *shares.at(i, j);
    *total.as<T>().at(0, j) = static_cast<T>(sum);
  }
}

}  // namespace

void normalise(NormKind kind, const Tensor& y, const Tensor& x, const Tensor& weight, const Tensor& bias,
               const NormOptions& options) {
  const DefaultFloatModes modes;
  check_row_operands({{"output", y}}, {{"X", x}});
  check_disjoint({{"output", y}}, {{"weight", weight}, {"bias", bias}});
  with_arithmetic(x, [&](auto zero) {
    using T = decltype(zero);
    const CheckedNorm<T> norm(kind, x, weight, bias, options);
    for_row_blocks<T>(std::array{matrix_of(y), matrix_of(x)}, 1, options.executor, [&](Range, const auto& blocks) {
      part_kernels<T>().normalise(norm.terms(), blocks[0], blocks[1]);
    });
  });
}

void normalise_backward(NormKind kind, const Tensor& d_x, const Tensor& d_weight, const Tensor& d_bias,
                        const Tensor& d_y, const Tensor& x, const Tensor& weight, const NormOptions& options) {
  const DefaultFloatModes modes;
  check_row_operands({{"the gradient", d_x}}, {{"X", x}, {"dOut", d_y}});
  with_arithmetic(x, [&](auto zero) {
    using T = decltype(zero);
    const CheckedNorm<T> norm(kind, x, weight, {}, options);
    const Index width = norm.terms().width;
    const Matrix weight_total = feature_row("the gradient of weight", d_weight, width);
    const Matrix bias_total = feature_row("the gradient of bias", d_bias, width);

    // Each block of rows has its share of the two gradients, side by side.
    const Index rows_in_block = block_rows(matrix_of(x));
    const Index block_count = divide_up(x.shape[2], rows_in_block);
    std::vector<T> numbers(static_cast<std::size_t>(block_count * 2 * width));
    const MatrixOf<T> shares{numbers.data(), block_count, 2 * width, 2 * width};
    const std::array matrices{matrix_of(d_x), matrix_of(d_y), matrix_of(x)};
    for_row_blocks<T>(matrices, 1, options.executor, [&](Range rows, const auto& blocks) {
      T* const share = shares.row(rows.begin / rows_in_block);
      part_kernels<T>().normalise_backward(norm.terms(), blocks[0], share, share + width, blocks[1], blocks[2]);
    });
    write_column_sums(weight_total, shares.col_block({0, width}));
    write_column_sums(bias_total, shares.col_block({width, 2 * width}));
  });
}

}  // namespace heed::detail
