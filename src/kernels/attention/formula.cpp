// Runs heed/formula.hpp on one head, with this instruction set's own copy of Eigen.
#include "heed/formula.hpp"

#include "kernels/attention/entry_points.hpp"
#include "kernels/attention/running_softmax.hpp"
#include "kernels/attention/score_tile.hpp"
#include "kernels/formats/packing.hpp"

namespace heed::detail::HEED_ISA {
namespace {

// The operands are copied, which widens 16-bit storage and spares Eigen a product for every layout. Queries are filled
// up to whole vectors. A sink is one more key, whose value is zero; it also stands in when there are no keys.
template <class T>
class Formula {
 public:
  Formula(const TaskShape& shape, Scratch& scratch) : d_(shape.key_width), v_(shape.value_width) {
    const Index most_queries = round_up(shape.rows, kLanes<T>);
    queries_ = scratch.take<T>(most_queries * d_);
    keys_ = scratch.take<T>((shape.keys + 1) * round_up(d_, kLanes<T>));
    values_ = scratch.take<T>((shape.keys + 1) * round_up(v_, kLanes<T>));
    trouble_ = scratch.take<T>(most_queries);
    spare_ = scratch.take<T>(most_queries * larger(v_, shape.has_terms ? kTileKeys : 0));
  }

  // The task is all queries and keys of one head.
  void run(const Task& task, Doubts& doubts) {
    head_ = task.heads;
    has_scale = head_->scoring->has_scale;
    scale = head_->scoring->scale;
    n_ = head_->queries.rows;
    padded_n_ = round_up(n_, kLanes<T>);
    m_ = head_->positions.keys.end;
    using Columns = Eigen::Map<formula::Matrix<T>, Eigen::AlignedMax>;
    pack(head_->queries.transposed(), queries_, padded_n_);
    const Columns Q(queries_, padded_n_, d_);
    const auto K = packed_rows(head_->source.keys, keys_, T(1));
    if (v_ == 0) {
      auto softmax = formula::weights(Q, K, *this);
      observe(softmax);
    } else {
      const auto V = packed_rows(head_->source.values, values_, T(kBoost));
      formula::attention(Columns(spare_, padded_n_, v_), Q, K, V, *this);
      add_to_trouble(spare_, v_, [](Vector<T> output) { return output * T(0); });
      unpack(spare_, padded_n_, head_->output.transposed(), dropout_scale<T>(*head_) / kBoost);
    }
    for (Index i = 0; i < n_; ++i) {
      if (!is_finite(trouble_[i])) doubts.add(*head_, i);
    }
  }

  // ---- What the formula asks of its options.
  bool has_scale;
  double scale;
  static constexpr auto exp = [](T x) { return HEED_ISA::exp(x); };

  void adjust(formula::Matrix<T>& scores) {
    Vector<T> squares{};
    for (Index at = 0; at < padded_n_ * m_; at += kLanes<T>) squares += load(&scores(at)) * load(&scores(at));
    const Outliers outliers{!is_finite(sum_of_lanes(squares))};
    bool adjusted = false;
    each_tile(scores.data(), [&](const ScoreTile<T>& tile) { adjusted |= tile.adjust(spare_, outliers); });
    if (adjusted) clear_hidden_values(scores);
    set_zero(trouble_, padded_n_);
    // Eigen's maximum may drop a NaN.
    if (adjusted) add_to_trouble(scores.data(), m_, [](Vector<T> x) { return max(Vector<T>{}, x) * T(0); });
    if (scores.cols() > m_) scores.col(m_).setConstant(static_cast<T>(head_->sink));
  }

  void observe(formula::Softmax<T>& softmax) {
    for (Index i = 0; i < n_; ++i) write_statistics<T>(*head_, i, softmax.maximum(i), softmax.sum(i));
    if (head_->scoring->dropout > 0) each_tile(softmax.weights.data(), [](const ScoreTile<T>& tile) { tile.drop(); });
    if (head_->weights.given())
      unpack(softmax.weights.data(), padded_n_, head_->weights.transposed(), dropout_scale<T>(*head_));
  }

 private:
  auto packed_rows(const Matrix& from, T* to, T factor) const {
    using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    const Index step = round_up(from.cols, kLanes<T>);
    const bool has_sink_row = m_ == 0 || is_finite(head_->sink);
    pack(from, to, step, factor);
    set_zero(to + m_ * step, step);
    return Eigen::Map<const Rows, Eigen::AlignedMax, Eigen::OuterStride<>>(to, m_ + (has_sink_row ? 1 : 0), from.cols,
                                                                           step);
  }

  // Adds symptom(x) over each row of a column-major matrix to that row's trouble.
  template <class Symptom>
  void add_to_trouble(const T* matrix, Index columns, Symptom symptom) {
    for (Index i = 0; i < padded_n_; i += kLanes<T>) {
      Vector<T> sum = load(trouble_ + i);
      for (Index c = 0; c < columns; ++c) sum += symptom(load(matrix + c * padded_n_ + i));
      store(trouble_ + i, sum);
    }
  }

  template <class Visit>
  void each_tile(T* scores, Visit visit) const {
    Visibility visible;
    for (Index first = 0; first < n_; first += kBlockQueries<T>) {
      const QueryBlock block(head_, {first, smaller(first + kBlockQueries<T>, n_)});
      for (Index key = 0; key < m_; key += kTileKeys) {
        find_visible_untrimmed(visible, block, {key, smaller(key + kTileKeys, m_)});
        visit(ScoreTile<T>(block, visible, scores + key * padded_n_ + first, padded_n_));
      }
    }
  }

  // A weight of 0 does not keep a hidden NaN out of the product.
  void clear_hidden_values(const formula::Matrix<T>& scores) const {
    const Index step = round_up(v_, kLanes<T>);
    for (Index j = 0; j < m_; ++j) {
      if ((scores.col(j).head(n_).array() == -kInfinity<T>).all()) set_zero(values_ + j * step, step);
    }
  }

  const Head* head_;
  Index n_, padded_n_, m_, d_, v_;
  T *queries_, *keys_, *values_;
  T* trouble_;  // not finite for the rows that the exact fallback must redo
  T* spare_;    // the bias of a tile, and later the output
};

}  // namespace

template <class T>
Kernel formula_kernel() {
  return kernel_of<Formula<T>>();
}
template Kernel formula_kernel<float>();
template Kernel formula_kernel<double>();

}  // namespace heed::detail::HEED_ISA
