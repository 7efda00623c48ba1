// This file applies the score rule on one query's listed keys.
#pragma once

#include "base/scratch.hpp"
#include "kernels/attention/sparse/edge_task.hpp"
#include "kernels/product/listed_products.hpp"
#include "kernels/simd/lanes.hpp"

namespace heed::detail::HEED_ISA {

enum class KeysOrValues { keys, values };

// Whether its rows can be read and written where they lie.
template <class T>
HEED_INLINE bool has_plain_rows(const Matrix& matrix) {
  return matrix.type == kTypeOf<T> && (matrix.col_step == 1 || matrix.cols == 1);
}

// Lists of numbers are read and written in whole vectors, which may begin at any entry.
template <class T>
HEED_INLINE Index room_for_edges(Index edges) {
  return round_up(edges, kLanes<T>) + kLanes<T>;
}

template <class T>
class EdgeScores {
 public:
  // It has room for lists of up to `edges` keys.
  EdgeScores(const EdgeShape& shape, Index edges, Scratch& scratch);

  // Returns the most rows that rows_of() gives at a time.
  HEED_INLINE Index most_rows(Index wanted) const { return gathers_ ? smaller(wanted, gathered_rows_) : wanted; }

  // The rows are valid until the next call.
  HEED_INLINE ListedRows<T> rows_of(const Head& head, KeysOrValues which, const Index* keys, Index count) const {
    if (gathers_) return gather(head.source, which, keys, count);
    const Matrix& matrix = which == KeysOrValues::keys ? head.source.keys : head.source.values;
    return {static_cast<const T*>(matrix.data), matrix.row_step, keys, count, matrix.cols};
  }

  // Sets products[e] = factor · x · the key or value of edge e.
  HEED_INLINE void multiply(const Head& head, KeysOrValues which, const EdgeList& edges, const T* x, T factor,
                            T* products) const {
    for (Index at = 0, count = 0; at < edges.count; at += count) {
      count = most_rows(edges.count - at);
      dot_rows(x, rows_of(head, which, edges.keys + at, count), factor, products + at);
    }
  }

  // With shape.has_terms, `edges` becomes a list of the visible ones, which may use `room`. If given, `derivatives`
  // gets those of the scores by the scaled product. Returns false as soon as a score is not finite.
  HEED_INLINE bool score(const EdgeHead& head, Index i, const T* query, EdgeList& edges, const EdgeList& room,
                         T* scores, T* derivatives) const {
    if (terms_ != nullptr) edges = visible_edges(head, i, edges, room);
    multiply(head, KeysOrValues::keys, edges, query, static_cast<T>(head.scoring->scale), scores);
    if (!are_finite(scores, edges.count)) return false;
    const bool is_plain = terms_ == nullptr && derivatives == nullptr && !head.scoring->uses(Use::kReshaping);
    return is_plain || adjust(head, i, edges, scores, derivatives);
  }

 private:
  // The rest of the last vector is finite.
  HEED_INLINE static bool are_finite(const T* scores, Index count) {
    Vector<T> doubt{};
    for (Index at = 0; at < count; at += kLanes<T>) doubt += load(scores + at) * T(0);
    return doubted_lanes(doubt) == 0;
  }

  ListedRows<T> gather(const KeySource& source, KeysOrValues which, const Index* keys, Index count) const;
  EdgeList visible_edges(const EdgeHead& head, Index i, const EdgeList& edges, EdgeList room) const;
  void leave_out_hidden(EdgeList& edges, T* scores, T* derivatives) const;
  bool adjust(const Head& head, Index i, EdgeList& edges, T* scores, T* derivatives) const;

  bool gathers_;
  Index gathered_rows_;
  T* gathered_;
  T* terms_;  // what the biases and ALiBi add to each visible edge; null without shape.has_terms
};

extern template class EdgeScores<float>;
extern template class EdgeScores<double>;

}  // namespace heed::detail::HEED_ISA
