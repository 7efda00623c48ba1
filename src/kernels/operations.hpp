// The arithmetic that layers and seq2seq are built from, compiled once per instruction set. Nothing is checked,
// allocated or threaded. An output shares no element with an input unless that is stated.
#pragma once

#include <cstdint>

#include "base/matrices.hpp"
#include "kernels/table.hpp"

namespace heed::detail {

// One step of a gated recurrent unit, for some rows. With x = from_input and h = from_state, each in three blocks:
//   r = σ(x₀ + h₀),  z = σ(x₁ + h₁),  n = tanh(x₂ + r·h₂),  next = (1 - z)·n + z·previous
template <class T>
struct GruStep {
  Matrices<T> from_input;  // rows × 3·size. Forward leaves r, z and n here, and backward the gradient of x
  Matrices<T> from_state;  // rows × 3·size. Backward leaves the gradient of h here
  Matrices<T> previous;    // rows × size
};

// Products take any steps. The other operations need a column_step of 1.
template <class T>
struct Operations {
  using In = Matrices<const T>;
  using Out = Matrices<T>;

  // out = a·b, or out += a·b, for each matrix of the stacks.
  void (*multiply)(const Out& out, const In& a, const In& b, bool accumulate);

  // For one matrix b that many products share: pack it once, into packed_size(b.rows, b.columns) numbers.
  // A row of `out` gets the same bits whichever rows are multiplied with it.
  Index (*packed_size)(Index rows, Index columns);
  void (*pack)(T* packed, const In& b);
  void (*multiply_packed)(const Out& out, const In& a, const T* packed, bool accumulate);

  // Each row of `out` is the softmax of scale · in over its first lengths[e] > 0 columns (all, if null), then zeros.
  // `out` may be `in`, which is finite, and scale > 0. Unless null, `log_sums` gets log Σ exp for each row.
  void (*softmax)(const Out& out, const In& in, T scale, const Index* lengths, T* log_sums);

  // scores(i, j) = Σₕ v[h] · tanh(queries(i, h) + keys(j, h)), for each matrix of the stacks.
  void (*additive_scores)(const Out& scores, const In& queries, const In& keys, const T* v);
  // Adds to d_queries, d_keys and d_v (one row for each matrix). A pair whose d_scores is 0 is not read.
  void (*additive_scores_backward)(const Out& d_queries, const Out& d_keys, const Out& d_v, const In& d_scores,
                                   const In& queries, const In& keys, const T* v);

  void (*tanh)(const Out& x);  // in place, on one matrix
  // In place, on one matrix: each element becomes 0 with probability `rate`, by a hash of the seed and its position.
  // The others are divided by 1 - rate.
  void (*dropout)(const Out& x, double rate, std::uint64_t seed);

  void (*gru)(const GruStep<T>& step, const Out& next);
  // The gradient of `next` is carried + added. `carried` becomes the gradient of `previous`, but for its part through
  // h.
  void (*gru_backward)(const GruStep<T>& step, const Out& carried, const In& added);
};

// For float and double, on the instruction set in use.
template <class T>
const Operations<T>& operations() {
  return *static_cast<const Operations<T>*>(kernels_for(kTypeOf<T>).operations);
}

}  // namespace heed::detail
