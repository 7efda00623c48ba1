// This kernel runs the forward pass for a few queries, with lanes along keys and features. Keys and values are read
// where they lie, once for all the rows of a block.
#include <new>

#include "base/processor.hpp"
#include "kernels/attention/dense/byte_products.hpp"
#include "kernels/attention/running_softmax.hpp"
#include "kernels/attention/score_tile.hpp"
#include "kernels/attention/worker.hpp"
#include "kernels/product/streaming.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
class Decode {
 public:
  Decode(const TaskShape& shape, Scratch& scratch)
      : shape_(shape),
        query_step_(round_up(shape.key_width, kLanes<T>)),
        value_step_(round_up(shape.value_width, kLanes<T>)) {
    const Index rows = smaller(shape.rows, kDecodeRows);
    const bool may_hide = shape.has_mask || shape.has_terms;
    // A mask is followed tile by tile. Otherwise long spans of keys keep memory streaming.
    span_ = shape.has_mask ? kTileKeys : kTileKeys * (rows <= 4 ? 8 : rows <= 8 ? 4 : 2);
    span_ = smaller(span_, round_up(shape.keys, kLanes<T>));
    runs_ = scratch.take<KeyRun>(divide_up(span_, kPageTokens));
    softmaxes_ = scratch.take<RunningSoftmax<T>>(rows);
    queries_ = scratch.take<T>(rows * query_step_);
    stepped_ = scratch.take<T>(shape.is_narrow ? rows * query_step_ : 0);
    scores_ = scratch.take<T>(rows * span_);
    recent_ = scratch.take<T>(rows * value_step_);
    settled_ = scratch.take<T>(shape.keys >= kSettleTiles * kTileKeys ? rows * value_step_ : 0);
    // No step needs two of these at once.
    const Index sizes[] = {shape.has_terms ? rows * kTileKeys : 0, rows * value_step_, kBandKeys * kBandWidth};
    spare_ = scratch.take<T>(may_hide ? larger(sizes[0], larger(sizes[1], sizes[2])) : 0);
    is_seen_ = scratch.take<T>(may_hide ? span_ : 0);
  }

  void run(const Task& task, Doubts& doubts) {
    for (Index h = 0; h < (shape_.is_stacked ? 1 : task.head_count); ++h) {
      for (Index first = task.rows.begin; first < task.rows.end; first += kDecodeRows) {
        run_block(QueryBlock(task.heads + h, {first, smaller(first + kDecodeRows, task.rows.end)}), doubts);
      }
    }
  }

 private:
  using Scores = ScoreTile<T, Lanes::along_keys>;
  static constexpr Index kBandKeys = 16, kBandWidth = 512 / sizeof(T);

  T* recent(Index row) const { return recent_ + row * value_step_; }
  T* settled(Index row) const { return settled_ + row * value_step_; }
  Index value_vectors() const { return value_step_ / kLanes<T>; }

  void run_block(const QueryBlock& block, Doubts& doubts) {
    start(block);
    bool has_settled = false;
    Index unsettled = 0;
    const Reach& reach = block.seen_by_any();
    for (Range keys = reach.run_from(0); !keys.empty(); keys = reach.run_from(keys.end)) {
      // A span ends with a page, so that its last run's scores fit.
      const KeySource& source = block.head().source;
      const Index end = keys.end;
      keys.end = smaller(end, keys.begin + span_ - (source.pages != nullptr ? keys.begin % kPageTokens : 0));
      if (shape_.has_mask) {
        find_visible(visible_, block, keys);
        if (visible_.keys.empty()) continue;
      }
      const Range seen = shape_.has_mask ? visible_.keys : keys;
      find_runs(source, seen, {keys.end, end});
      accumulate(block, seen);
      if ((unsettled += keys.size()) < kSettleTiles * kTileKeys) continue;
      for (Index row = 0; row < rows_; ++row) {
        softmaxes_[row].settle(recent(row), settled(row), value_vectors(), kLanes<T>, !has_settled);
      }
      has_settled = true;
      unsettled = 0;
    }
    if (is_empty_) set_zero(recent_, rows_ * value_step_);
    finish(block, has_settled, doubts);
  }

  void start(const QueryBlock& block) {
    rows_ = block.size();
    is_empty_ = true;
    block.for_each_head([&](const Head& head, Range queries, Index row) {
      pack(head.queries.row_block(queries), queries_ + row * query_step_, query_step_,
           static_cast<T>(head.scoring->scale));
      for (Index i = 0; i < queries.size(); ++i) {
        RunningSoftmax<T>& softmax = softmaxes_[row + i];
        softmax.start(splat(static_cast<T>(head.sink)));
        softmax.sum = select(lane_numbers<T>() == T(0), softmax.sum, Vector<T>{});  // the lanes will be added up
      }
    });
  }

  // How many elements ahead of the arithmetic memory is fetched: a few cache lines down a column, or a few rows.
  static Index fetch_distance(const Matrix& tokens) {
    if (tokens.rows <= 16) return 0;
    if (tokens.row_step == 1) return 256;
    return tokens.row_step == tokens.cols && streams_best_unaided() ? 0 : 16 * tokens.row_step;
  }

  // `rest` is what follows the keys without a gap.
  void find_runs(const KeySource& source, Range keys, Range rest) {
    for (run_count_ = 0; !keys.empty(); ++run_count_)
      keys.begin = (new (runs_ + run_count_) KeyRun(source.run(keys)))->positions.end;
    next_keys_ = nullptr;
    if (source.pages == nullptr && !repays_reading_ahead(runs_[0])) return;
    next_keys_ = rest.empty() ? runs_[0].values.data : source.run(rest).keys.data;
  }

  // The processor finds its own way through an array if the arithmetic is light or the array likely to be in its cache.
  // It cannot find the next page.
  bool repays_reading_ahead(const KeyRun& run) const {
    const auto is_dense = [](const Matrix& tokens) { return tokens.col_step == 1 && tokens.row_step == tokens.cols; };
    const Index bytes = shape_.keys * (shape_.key_width + shape_.value_width) * bytes_of(run.keys.type);
    return bytes >= Index{1} << 20 && rows_ > 1 && is_dense(run.keys) && is_dense(run.values) &&
           !is_slowed_by_prefetching();
  }

  HEED_INLINE ReadAhead read_ahead(const Matrix& tokens, const void* next) const {
    return {tokens.data, tokens.rows * tokens.cols * bytes_of(tokens.type), next, rows_};
  }

  // Computes c = a·B or c += a·B, where B is `tokens` or their transpose, and `next` is read after them.
  HEED_INLINE void multiply_tokens(PackedRows<T> a, const Matrix& tokens, const Matrix& B, const void* next,
                                   PackedRows<T> c, bool add) const {
    if (next_keys_ == nullptr) return multiply_streaming<T>(a, B, {fetch_distance(tokens)}, c, add);
    ReadAhead ahead = read_ahead(tokens, next);
    multiply_streaming<T>(a, B, {0, &ahead}, c, add);
  }

  void accumulate(const QueryBlock& block, Range keys) {
    // Runs that begin inside a vector may leave the end of the last one unwritten.
    for (Index row = 0; run_count_ > 1 && row < rows_; ++row)
      store(scores_ + row * span_ + (keys.size() - 1) / kLanes<T> * kLanes<T>, Vector<T>{});
    for (Index k = 0; k < run_count_; ++k) {
      const KeyRun& run = runs_[k];
      const PackedRows<T> scores{scores_ + (run.positions.begin - keys.begin), rows_, span_};
      const void* const next = k + 1 < run_count_ ? runs_[k + 1].keys.data : runs_[0].values.data;
      if (!run.is_quantised()) {
        multiply_tokens({queries_, rows_, query_step_}, run.keys, run.keys.transposed(), next, scores, false);
      } else if constexpr (std::is_same_v<T, float>) {
        if (k + 1 < run_count_ && runs_[k + 1].is_quantised()) fetch_scales(runs_[k + 1]);
        score_bytes({queries_, rows_, query_step_}, run, read_ahead(run.keys, next), stepped_, scores);
      }
    }

    Vector<T> maxima[kDecodeRows];
    const bool may_hide = adjust_scores(block, keys, maxima) && (shape_.has_mask || shape_.has_terms);
    if (may_hide) note_seen_keys(keys.size());
    weigh(maxima, keys.size());
    if (block.head().scoring->uses(Use::kDropout)) each_tile(block, keys, [](const Scores& tile) { tile.drop(); });

    for (Index k = 0; k < run_count_; ++k, is_empty_ = false) {
      const KeyRun& run = runs_[k];
      const Index at = run.positions.begin - keys.begin;
      const void* const next = k + 1 < run_count_ ? runs_[k + 1].values.data : next_keys_;
      if (!run.is_quantised()) {
        may_hide ? add_visible_values(run.values, at, next) : add_values(run.values, at, next, recent_, !is_empty_);
      } else if constexpr (std::is_same_v<T, float>) {
        weigh_bytes({scores_ + at, rows_, span_}, run, read_ahead(run.values, next), {recent_, rows_, value_step_},
                    !is_empty_);
      }
    }
  }

  template <class Visit>
  HEED_INLINE void each_tile(const QueryBlock& block, Range keys, Visit visit) {
    for (Index at = 0; at < keys.size(); at += kTileKeys) {
      // With a mask, the span is one tile, and visible_ is set already.
      if (!shape_.has_mask) find_visible_untrimmed(visible_, block, keys.piece(at / kTileKeys, kTileKeys));
      visit(Scores(block, visible_, scores_ + at, span_));
    }
  }

  // Returns whether the options changed any score.
  bool adjust_scores(const QueryBlock& block, Range keys, Vector<T>* maxima) {
    const Index vectors = divide_up(keys.size(), kLanes<T>), last = (vectors - 1) * kLanes<T>;
    Vector<T> squares{};
    for (Index row = 0; row < rows_; ++row) {
      const Survey<T> raw = survey(scores_ + row * span_, vectors, kLanes<T>);
      maxima[row] = raw.maximum;
      squares += raw.squares;
    }
    const Doubted doubted{!is_finite(sum_of_lanes(squares))};
    bool adjusted = false;
    if (doubted.scores || shape_.has_mask || !block.sees_all(keys) || Scores::has_options(block)) {
      each_tile(block, keys, [&](const Scores& tile) { adjusted |= tile.adjust(spare_, doubted); });
    }
    if (!adjusted && keys.size() % kLanes<T> == 0) return false;
    const auto is_key = lane_numbers<T>() < static_cast<T>(keys.size() - last);
    for (Index row = 0; row < rows_; ++row) {
      T* const scores = scores_ + row * span_;
      store(scores + last, select(is_key, load(scores + last), splat(-kInfinity<T>)));
      maxima[row] = survey(scores, vectors, kLanes<T>).maximum;
    }
    return adjusted;
  }

  // Turns the scores into weights.
  void weigh(const Vector<T>* maxima, Index keys) {
    for (Index row = 0; row < rows_; ++row) {
      RunningSoftmax<T>& softmax = softmaxes_[row];
      const T top = max_of_lanes(maxima[row]);
      if (top > softmax.maximum[0]) {
        const Vector<T> keep = softmax.raise(splat(top));
        for (Index at = 0; !is_empty_ && at < value_step_; at += kLanes<T>) {
          store(recent(row) + at, load(recent(row) + at) * keep);
        }
      }
      softmax.weigh(scores_ + row * span_, divide_up(keys, kLanes<T>), kLanes<T>);
    }
  }

  // The values' weights begin at lane `at` of the scores.
  void add_values(const Matrix& values, Index at, const void* next, T* sums, bool add) const {
    multiply_tokens({scores_ + at, rows_, span_}, values, values, next, {sums, rows_, value_step_}, add);
  }

  // is_seen_[j] becomes 0 if key j is hidden from every row, and otherwise 1.
  void note_seen_keys(Index keys) {
    for (Index at = 0; at < keys; at += kLanes<T>) {
      Vector<T> seen{};
      for (Index row = 0; row < rows_; ++row)
        seen = select(load(scores_ + row * span_ + at) == -kInfinity<T>, seen, splat(T(1)));
      store(is_seen_ + at, seen);
    }
  }

  // A weight of 0 does not keep a hidden NaN out of the product. Once one has shown, the values are copied a band at a
  // time, with zeros for the hidden ones.
  void add_visible_values(const Matrix& values, Index offset, const void* next) {
    if (is_empty_) set_zero(recent_, rows_ * value_step_);
    if (!has_met_nan_) {
      add_values(values, offset, next, spare_, false);
      Vector<T> doubt{};
      for (Index at = 0; at < rows_ * value_step_; at += kLanes<T>) doubt += load(spare_ + at) * T(0);
      has_met_nan_ = sum_of_lanes(doubt) != 0;
      for (Index at = 0; !has_met_nan_ && at < rows_ * value_step_; at += kLanes<T>) {
        store(recent_ + at, load(recent_ + at) + load(spare_ + at));
      }
    }
    for (Index first = 0; has_met_nan_ && first < values.rows; first += kBandKeys) {
      const Range band{first, smaller(first + kBandKeys, values.rows)};
      std::uint64_t hidden = 0;
      for (Index j = 0; j < band.size(); ++j) hidden |= std::uint64_t{is_seen_[offset + first + j] == 0} << j;
      for (Index column = 0; column < values.cols; column += kBandWidth) {
        const Range columns{column, smaller(column + kBandWidth, values.cols)};
        const Index vectors = divide_up(columns.size(), kLanes<T>), step = vectors * kLanes<T>;
        pack(values.block(band, columns), spare_, step);
        for (std::uint64_t left = hidden; left != 0; left &= left - 1) {
          set_zero(spare_ + lowest_bit(left) * step, step);
        }
        Product<T> product({rows_, vectors, band.size()}, {scores_ + offset + first, span_, 1}, {spare_, step},
                           {recent_ + column, value_step_});
        product.add = true;
        multiply(product);
      }
    }
  }

  void finish(const QueryBlock& block, bool has_settled, Doubts& doubts) {
    block.for_each_row([&](const Head& head, Index i, Index row) {
      RunningSoftmax<T>& softmax = softmaxes_[row];
      if (has_settled) softmax.gather(recent(row), settled(row), value_vectors(), kLanes<T>);
      const T sum = sum_of_lanes(softmax.sum);
      if (sum_of_lanes(take_means(recent(row), value_vectors(), kLanes<T>, splat(sum))) != 0) doubts.add(head, i);
      write_statistics<T>(head, i, softmax.maximum[0], sum / kBoost);
    });
    block.for_each_head([&](const Head& head, Range queries, Index row) {
      unpack(recent(row), value_step_, head.output.row_block(queries), dropout_gain<T>(head));
    });
  }

  const TaskShape& shape_;
  Index query_step_, value_step_;
  Index span_;     // keys taken at a time
  Index rows_;     // of the block at hand
  bool is_empty_;  // recent_ is not yet written
  KeyRun* runs_;   // of the span at hand
  Index run_count_;
  const void* next_keys_;  // where the next span's lie; null if they are not to be read ahead
  bool has_met_nan_ = false;
  Visibility visible_;
  RunningSoftmax<T>* softmaxes_;
  T *queries_, *stepped_, *scores_, *recent_, *settled_, *spare_, *is_seen_;
};

}  // namespace

void add_decode(AttentionKernels& table) {
  constexpr OptionSet kSupports = Use::kScoreRule | Use::kState | Use::kCache;
  table.floats.decode = kernel_of<Decode<float>>(kSupports);
  table.doubles.decode = kernel_of<Decode<double>>(kSupports);
}

}  // namespace heed::detail::HEED_ISA
