// This kernel finds the keys that score best for each query of one head: for a block of queries on the tiles of the
// dense kernel, and for a few queries as the keys' layout suits. No weight is made, and no value is read.
#include "kernels/attention/score_tile.hpp"
#include "kernels/attention/sparse/best_keys.hpp"
#include "kernels/attention/sparse/edge_scores.hpp"
#include "kernels/attention/tile_products.hpp"
#include "kernels/attention/widen.hpp"
#include "kernels/attention/worker.hpp"
#include "kernels/product/streaming.hpp"

namespace heed::detail::HEED_ISA {
namespace {

template <class T>
class TopKeys {
 public:
  TopKeys(const EdgeShape& shape, Scratch& scratch)
      : shape_(shape), scorer_(shape, kTileKeys, scratch), capacity_(BestKeys<T>::room(shape.edges, shape.keys)) {
    const bool on_tiles = shape.selection == Selection::on_tiles, by_query = shape.selection == Selection::by_query;
    const Index rows = on_tiles ? kBlock : by_query ? 1 : shape.rows;
    span_ = on_tiles || by_query ? kTileKeys : smaller(kSpanKeys, round_up(shape.keys, kTileKeys));
    candidates_ = scratch.take<typename BestKeys<T>::Candidate>(smaller(rows, shape.rows) * capacity_);
    queries_ = scratch.take<T>(rows * round_up(shape.key_width, kLanes<T>));
    scores_ = scratch.take<T>(rows * room_for_edges<T>(span_));
    spare_ = scratch.take<T>(!by_query && shape.has_terms ? kTileKeys * rows : 0);
    key_tile_ = scratch.take<T>(on_tiles ? room_to_pack<T>(kTileKeys, shape.key_width) + kLanes<T> : 0);
  }

  void run(const EdgeTask& task, Index* table, Doubts& doubts) {
    const EdgeHead& head = *task.heads;
    const Index step = shape_.selection == Selection::by_query ? 1 : kBlock;
    for (Index first = task.rows.begin; first < task.rows.end; first += step) {
      const Range rows{first, smaller(first + step, task.rows.end)};
      for (Index r = 0; r < rows.size(); ++r) {
        best_[r] = {candidates_ + r * capacity_, shape_.edges, capacity_, 0, -kInfinity<T>};
        doubted_keys_[r] = -1;
      }
      if (shape_.selection == Selection::on_tiles) scan_tiles(head, rows);
      if (shape_.selection == Selection::on_columns) scan_columns(head, rows);
      if (shape_.selection == Selection::by_query) scan_keys(head, first);
      for (Index r = 0; r < rows.size(); ++r, table += shape_.edges) {
        best_[r].write(table);
        if (doubted_keys_[r] < 0) continue;
        table[0] = doubted_keys_[r];
        doubts.add(head, first + r);
      }
    }
  }

 private:
  static constexpr Index kBlock = kBlockQueries<T>;
  static constexpr Index kGlance = 8;        // keys that are passed over at once
  static constexpr Index kSpanKeys = 16384;  // Each column is read in runs of so many, which keeps memory streaming.

  void scan_tiles(const Head& head, Range rows) {
    const QueryBlock block(&head, rows);
    const Reach& reach = block.seen_by_any();
    // Scaled queries would round, and equal products, as of whole numbers, would then no longer tie.
    const auto scale = static_cast<T>(head.scoring->scale);
    pack(head.queries.row_block(rows).transposed(), queries_, kBlock);
    reach.for_each_tile([&](Range tile) {
      find_visible(visible_, block, tile);
      const Range keys = visible_.keys, next = reach.tile_from(tile.end);
      if (keys.empty()) return;
      lookahead_.clear();
      if (!next.empty()) lookahead_.add(head.source.run(next).keys);
      const KeyRun run = head.source.run(keys);
      const Matrix widened =
          run.keys.type == kTypeOf<T> && run.keys.col_step == 1 ? run.keys : widened_keys(run, key_tile_);
      multiply_block(widened, queries_, scores_, kBlock, rows.size(), lookahead_);
      const bool is_plain = visible_.complete && !ScoreTile<T>::has_options(block);
      if (!is_plain) adjust_scores(ScoreTile<T>(block, visible_, scores_, kBlock), scores_, scale);
      for (Index lane = 0; lane < rows.size(); lane += kLanes<T>) {
        const Range own{lane, smaller(lane + kLanes<T>, rows.size())};
        is_plain ? take_lanes<true>(own, keys, scale) : take_lanes<false>(own, keys, 1);
      }
    });
  }

  template <Lanes Along>
  void adjust_scores(const ScoreTile<T, Along>& tile, T* scores, T scale) const {
    Vector<T> doubt{};
    tile.each_vector([&](Index at, Index /*line*/, Index /*lane*/) {
      const Vector<T> score = load(scores + at) * scale;
      store(scores + at, score);
      doubt += score * score * T(0);
    });
    tile.adjust(spare_, {doubted_lanes(doubt) != 0});
  }

  // Among raw products, -inf is an overflow and not a hidden key.
  template <bool IsRaw>
  void take_lanes(Range rows, Range keys, T scale) {
    T thresholds[kLanes<T>] = {};
    unsigned open = 0;
    for (Index r = rows.begin; r < rows.end; ++r) {
      thresholds[r - rows.begin] = best_[r].threshold;
      open |= (doubted_keys_[r] < 0 ? 1U : 0U) << (r - rows.begin);
    }
    const Vector<T> threshold = load(thresholds);
    const T* const lines = scores_ + rows.begin;
    for (Index at = 0; at < keys.size(); at += kGlance) {
      const Index end = smaller(at + kGlance, keys.size());
      if (end == at + kGlance &&
          (lanes_above(best_of<IsRaw, kGlance>(lines + at * kBlock, scale), threshold) & open) == 0) {
        continue;
      }
      // Which lanes pass cannot be foreseen, so the branches are few.
      unsigned passing[kGlance], keys_left = 0;
      for (Index e = at; e < end; ++e) {
        passing[e - at] = lanes_above(best_of<IsRaw, 1>(lines + e * kBlock, scale), threshold) & open;
        keys_left |= (passing[e - at] != 0 ? 1U : 0U) << (e - at);
      }
      for (; keys_left != 0; keys_left &= keys_left - 1) {
        const Index e = at + lowest_bit(keys_left);
        for (unsigned left = passing[e - at] & open; left != 0; left &= left - 1) {
          const Index lane = lowest_bit(left);
          if (!offer(rows.begin + lane, lines[e * kBlock + lane] * scale, keys.begin + e)) open &= ~(1U << lane);
        }
      }
    }
  }

  // Returns the largest of so many keys' scores, or NaN or +inf if one of them puts its row in doubt.
  template <bool IsRaw, Index Keys>
  HEED_INLINE static Vector<T> best_of(const T* line, T scale) {
    Vector<T> best = splat(-kInfinity<T>), doubt{};
    HEED_UNROLL for (Index e = 0; e < Keys; ++e) {
      const Vector<T> score = IsRaw ? load(line + e * kBlock) * scale : load(line + e * kBlock);
      best = max(best, score);
      doubt += (IsRaw ? score : max(Vector<T>{}, score)) * T(0);
    }
    return best + doubt;
  }

  // Lanes lie along the keys, which are read where they are.
  void scan_columns(const Head& head, Range rows) {
    constexpr Index kFetchedAhead = 64, kStreams = 8;  // The processor follows only a few streams from memory.
    const QueryBlock block(&head, rows);
    const PackedRows<T> queries{queries_, rows.size(), round_up(shape_.key_width, kLanes<T>)};
    pack(head.queries.row_block(rows), queries_, queries.step);
    const Reach& reach = block.seen_by_any();
    for (Range span = reach.run_from(0); !span.empty(); span = reach.run_from(span.end)) {
      span = span.piece(0, span_);
      const Matrix keys = head.source.run(span).keys.transposed();
      multiply_streaming<T>(queries, keys, {kFetchedAhead}, {scores_, rows.size(), span_}, false, kStreams);
      for (Index at = 0; at < span.size(); at += kTileKeys) {
        find_visible_untrimmed(visible_, block, span.piece(at / kTileKeys, kTileKeys));
        const ScoreTile<T, Lanes::along_keys> tile(block, visible_, scores_ + at, span_);
        adjust_scores(tile, scores_ + at, static_cast<T>(head.scoring->scale));
        for (Index r = 0; r < rows.size(); ++r) take_line(r, scores_ + r * span_ + at, visible_.keys);
      }
    }
  }

  void take_line(Index r, const T* scores, Range keys) {
    for (Index at = 0; at < keys.size(); at += kLanes<T>) {
      std::uint64_t left = lanes_above(load(scores + at), splat(best_[r].threshold)) & lowest_bits(keys.size() - at);
      for (; left != 0 && doubted_keys_[r] < 0; left &= left - 1) {
        offer(r, scores[at + lowest_bit(left)], keys.begin + at + lowest_bit(left));
      }
    }
  }

  void scan_keys(const EdgeHead& head, Index i) {
    pack(head.queries.row_block({i, i + 1}), queries_, 0);
    Index keys[kTileKeys];
    const Reach reach = head.positions.seen_by_any({i, i + 1});
    for (Range run = reach.run_from(0); !run.empty(); run = reach.run_from(run.end)) {
      run.end = smaller(run.end, (run.begin | (kTileKeys - 1)) + 1);
      for (Index e = 0; e < run.size(); ++e) keys[e] = run.begin + e;
      const EdgeList room{keys, nullptr, run.size()};
      EdgeList edges = room;
      const bool is_certain = scorer_.score(head, i, queries_, edges, room, scores_, nullptr);
      for (Index e = 0; e < edges.count; ++e) {
        const bool matters = is_certain ? scores_[e] > best_->threshold : !is_finite(scores_[e]);
        if (matters && !offer(0, scores_[e], keys[e])) return;
      }
    }
  }

  // Returns false if the row is to be doubted.
  HEED_INLINE bool offer(Index r, T score, Index key) {
    if (is_finite(score)) {
      best_[r].add(score, key);
    } else {
      doubted_keys_[r] = key;
    }
    return is_finite(score);
  }

  const EdgeShape& shape_;
  EdgeScores<T> scorer_;
  Index capacity_;
  Index span_;  // keys that are scored at a time
  typename BestKeys<T>::Candidate* candidates_;
  T *queries_, *scores_, *spare_, *key_tile_;
  BestKeys<T> best_[kBlock];
  Index doubted_keys_[kBlock];
  Visibility visible_;
  Lookahead lookahead_;
};

template <class T>
void set_top_keys(EdgeKernels& kernels) {
  kernels.top_key_bytes = scratch_bytes_of<TopKeys<T>, EdgeShape>;
  kernels.find_top_keys = [](const EdgeShape& shape, const EdgeTask& task, Index* table, void* memory, Doubts& doubts) {
    Scratch scratch(memory);
    TopKeys<T>(shape, scratch).run(task, table, doubts);
  };
}

}  // namespace

void add_top_keys(AttentionKernels& table) {
  set_top_keys<float>(table.floats.edges);
  set_top_keys<double>(table.doubles.edges);
}

}  // namespace heed::detail::HEED_ISA
