// Runs heed/formula.hpp on one head, with this instruction set's own copy of Eigen.
#include "heed/formula.hpp"

#include "attention/exact.hpp"
#include "kernels/attention/running_softmax.hpp"
#include "kernels/attention/score_tile.hpp"
#include "kernels/attention/scratch.hpp"
#include "kernels/entry_points.hpp"

namespace heed::detail::HEED_ISA {
namespace {

// The operands are copied, which widens 16-bit storage and spares Eigen a product for every layout. Queries are filled
// up to whole vectors. A sink is one more key, whose value is zero; it also stands in when there are no keys.
template <class T>
class Formula {
 public:
  Formula(const Problem& problem, const Task& task, Scratch& scratch)
      : has_scale(problem.scoring.has_scale),
        scale(problem.scoring.scale),
        head_(head_of(problem, task.sequence, task.heads.begin)),
        n_(head_.queries.rows),
        padded_n_(round_up(n_, kLanes<T>)),
        m_(head_.valid_keys.end),
        d_(problem.key_width),
        v_(problem.value_width) {
    const Index most_queries = round_up(task.queries.size(), kLanes<T>);
    queries_ = scratch.take<T>(most_queries * d_);
    keys_ = scratch.take<T>((task.keys.size() + 1) * round_up(d_, kLanes<T>));
    values_ = scratch.take<T>((task.keys.size() + 1) * round_up(v_, kLanes<T>));
    trouble_ = scratch.take<T>(most_queries);
    spare_ = scratch.take<T>(most_queries * larger(v_, problem.bias.form != Form::absent ? kTileKeys : 0));
  }

  void run() {
    if (n_ == 0) return;
    using Columns = Eigen::Map<formula::Matrix<T>, Eigen::AlignedMax>;
    pack(head_.queries.transposed(), queries_, padded_n_);
    const Columns Q(queries_, padded_n_, d_);
    const auto K = packed_rows(head_.keys({0, m_}), keys_, T(1));
    if (v_ == 0) {
      auto softmax = formula::weights(Q, K, *this);
      observe(softmax);
    } else {
      const auto V = packed_rows(head_.values({0, m_}), values_, T(kBoost));
      formula::attention(Columns(spare_, padded_n_, v_), Q, K, V, *this);
      add_to_trouble(spare_, v_, [](Vector<T> output) { return output * T(0); });
      unpack(spare_, padded_n_, head_.output.transposed(), dropout_scale<T>(head_) / kBoost);
    }
    for (Index i = 0; i < n_; ++i) {
      if (!is_finite(trouble_[i])) exact_forward(head_, i);
    }
  }

  // ---- What the formula asks of its options.
  const bool has_scale;
  const double scale;
  static constexpr auto exp = [](T x) { return HEED_ISA::exp(x); };

  void adjust(formula::Matrix<T>& scores) {
    set_zero(trouble_, padded_n_);
    add_to_trouble(scores.data(), m_, [](Vector<T> raw) { return raw * raw; });
    bool adjusted = false;
    each_tile(scores.data(), [&](const ScoreTile<T>& tile) { adjusted |= tile.adjust(spare_); });
    // Eigen's maximum may drop a NaN that the bias brought in.
    if (adjusted) add_to_trouble(scores.data(), m_, [](Vector<T> x) { return max(Vector<T>{}, x) * T(0); });
    if (scores.cols() > m_) scores.col(m_).setConstant(static_cast<T>(head_.sink));
  }

  void observe(formula::Softmax<T>& softmax) {
    for (Index i = 0; i < n_; ++i) write_statistics<T>(head_, i, softmax.maximum(i), softmax.sum(i));
    if (head_.scoring->dropout > 0) each_tile(softmax.weights.data(), [](const ScoreTile<T>& tile) { tile.drop(); });
    if (head_.weights.given())
      unpack(softmax.weights.data(), padded_n_, head_.weights.transposed(), dropout_scale<T>(head_));
  }

 private:
  auto packed_rows(const Matrix& from, T* to, T factor) const {
    using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    const Index step = round_up(from.cols, kLanes<T>);
    const bool has_sink_row = m_ == 0 || is_finite(head_.sink);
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
    for (Index block = 0; block * kBlockQueries<T> < n_; ++block) {
      for_each_tile({0, m_}, [&](Range tile) {
        find_visible_in_all(visible, head_, Range{0, n_}.piece(block, kBlockQueries<T>), tile);
        visit(ScoreTile<T>(head_, visible, scores + tile.begin * padded_n_ + visible.queries.begin, padded_n_));
      });
    }
  }

  Head head_;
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
