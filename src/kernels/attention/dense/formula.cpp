// Runs the steps of heed/formula.hpp on one head in double, with this target's own copy of Eigen.
#include "heed/formula.hpp"

#include "kernels/attention/running_softmax.hpp"
#include "kernels/attention/score_tile.hpp"
#include "kernels/attention/worker.hpp"
#include "kernels/formats/packing.hpp"

namespace heed::detail::HEED_ISA {
namespace {

// The operands are copied, which spares Eigen a product for every layout. Queries are filled up to whole vectors. A
// sink is one more key, whose value is zero; it also stands in when there are no keys.
class Formula {
 public:
  Formula(const TaskShape& shape, Scratch& scratch) : d_(shape.key_width), v_(shape.value_width) {
    const Index most_queries = round_up(shape.rows, kCount);
    queries_ = scratch.take<double>(most_queries * d_);
    keys_ = scratch.take<double>((shape.keys + 1) * round_up(d_, kCount));
    values_ = scratch.take<double>((shape.keys + 1) * round_up(v_, kCount));
    doubt_ = scratch.take<double>(most_queries);
    spare_ = scratch.take<double>(most_queries * larger(v_, shape.has_terms ? kTileKeys : 0));
  }

  // The task is all queries and keys of one head.
  void run(const Task& task, Doubts& doubts) {
    head_ = task.heads;
    n_ = head_->queries.rows;
    padded_n_ = round_up(n_, kCount);
    m_ = head_->positions.keys.end;
    pack(head_->queries.transposed(), queries_, padded_n_);
    const Columns Q(queries_, padded_n_, d_);
    const PackedKeys K = packed_rows(head_->source.keys, keys_, 1),
                     V = packed_rows(head_->source.values, values_, kBoost);

    Scores S = formula::scores(Q, K, head_->scoring->uses(Use::kScale) ? 1 : d_);
    apply_options(S);
    // Eigen's own exp does not give exactly 0 for -inf in every version.
    formula::softmax(S, [](const auto& x) { return x.unaryExpr([](double score) { return exp(score); }); });
    finish_weights(S);
    if (v_ > 0) {
      Columns(spare_, padded_n_, v_).noalias() = formula::weighted_mean(S, V);
      add_to_doubt(spare_, v_, [](Vector<double> output) { return output * 0.0; });
      unpack(spare_, padded_n_, head_->output.transposed(), dropout_gain<double>(*head_) / kBoost);
    }
    for (Index i = 0; i < n_; ++i) {
      if (!is_finite(doubt_[i])) doubts.add(*head_, i);
    }
  }

 private:
  static constexpr Index kCount = kLanes<double>;
  using Scores = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;
  using Columns = Eigen::Map<Scores, Eigen::AlignedMax>;
  using PackedKeys = Eigen::Map<const Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>,
                                Eigen::AlignedMax, Eigen::OuterStride<>>;

  PackedKeys packed_rows(const Matrix& from, double* to, double factor) const {
    const Index step = round_up(from.cols, kCount);
    const bool has_sink_row = m_ == 0 || is_finite(head_->sink);
    if (from.given()) pack(from, to, step, factor);
    set_zero(to + m_ * step, step);
    return {to, static_cast<Eigen::Index>(m_ + (has_sink_row ? 1 : 0)), static_cast<Eigen::Index>(from.cols),
            Eigen::OuterStride<>(step)};
  }

  void apply_options(Scores& S) {
    double* const scores = S.data();
    const double scale = head_->scoring->uses(Use::kScale) ? head_->scoring->scale : 1;
    Vector<double> squares{};
    for (Index at = 0; at < padded_n_ * m_; at += kCount) {
      const Vector<double> score = load(scores + at) * scale;
      store(scores + at, score);
      squares += score * score;
    }
    const Doubted doubted{!is_finite(sum_of_lanes(squares))};
    bool adjusted = false;
    each_tile(scores, [&](const ScoreTile<double>& tile) { adjusted |= tile.adjust(spare_, doubted); });
    if (adjusted) clear_hidden_values(scores);
    for (Index i = 0; S.cols() > m_ && i < padded_n_; ++i) S(i, m_) = head_->sink;
  }

  // A score of NaN or +inf makes all weights of its row NaN, and so does a row that sees no key.
  void finish_weights(Scores& S) {
    double* const weights = S.data();
    set_zero(doubt_, padded_n_);
    add_to_doubt(weights, 1, [](Vector<double> weight) { return weight * 0.0; });
    if (head_->scoring->uses(Use::kDropout)) each_tile(weights, [](const ScoreTile<double>& tile) { tile.drop(); });
    if (!head_->weights.given()) return;
    for (Index at = 0; at < padded_n_ * m_; at += kCount) {
      const Vector<double> weight = load(weights + at);
      store(weights + at, select(weight < std::numeric_limits<double>::min(), Vector<double>{}, weight));
    }
    unpack(weights, padded_n_, head_->weights.transposed(), dropout_gain<double>(*head_));
  }

  // Adds symptom(x) over each row of a column-major matrix to that row's doubt.
  template <class Symptom>
  void add_to_doubt(const double* matrix, Index columns, Symptom symptom) {
    for (Index i = 0; i < padded_n_; i += kCount) {
      Vector<double> sum = load(doubt_ + i);
      for (Index c = 0; c < columns; ++c) sum += symptom(load(matrix + c * padded_n_ + i));
      store(doubt_ + i, sum);
    }
  }

  template <class Visit>
  void each_tile(double* scores, Visit visit) const {
    Visibility visible;
    for (Index first = 0; first < n_; first += kBlockQueries<double>) {
      const QueryBlock block(head_, {first, smaller(first + kBlockQueries<double>, n_)});
      for (Index key = 0; key < m_; key += kTileKeys) {
        find_visible_untrimmed(visible, block, {key, smaller(key + kTileKeys, m_)});
        visit(ScoreTile<double>(block, visible, scores + key * padded_n_ + first, padded_n_));
      }
    }
  }

  // A weight of 0 does not keep a hidden NaN out of the product.
  void clear_hidden_values(const double* scores) const {
    const Index step = round_up(v_, kCount);
    for (Index j = 0; j < m_; ++j) {
      Index hidden = 0;
      while (hidden < n_ && scores[j * padded_n_ + hidden] == -kInfinity<double>) ++hidden;
      if (hidden == n_) set_zero(values_ + j * step, step);
    }
  }

  const Head* head_;
  Index n_, padded_n_, m_, d_, v_;
  double *queries_, *keys_, *values_;
  double* doubt_;  // not finite for the rows that the exact fallback must redo
  double* spare_;  // the bias of a tile, and later the output
};

}  // namespace

void add_formula(AttentionKernels& table) {
  table.doubles.formula = kernel_of<Formula>(Use::kScoreRule | Use::kWeights);
}

}  // namespace heed::detail::HEED_ISA
