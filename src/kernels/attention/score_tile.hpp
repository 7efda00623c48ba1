// What the options do to a tile of scores. The formula and all the kernels share it.
#pragma once

#include "kernels/attention/visibility.hpp"
#include "kernels/elementwise/dropout.hpp"
#include "kernels/formats/packing.hpp"
#include "kernels/simd/exponential.hpp"

namespace heed::detail::HEED_ISA {

enum class Lanes { along_queries, along_keys };

// Lines of whole vectors, `step` apart. With lanes along queries each line is a key, and otherwise a query.
template <class T, Lanes Along = Lanes::along_queries>
class ScoreTile {
 public:
  ScoreTile(const Head& head, const Visibility& visible, T* scores, Index step)
      : head_(head),
        visible_(visible),
        scores_(scores),
        step_(step),
        lines_(kAlongKeys ? visible.queries : visible.keys),
        lanes_(kAlongKeys ? visible.keys : visible.queries) {}

  // Caps, calls the user's function, biases and masks. Returns whether there was anything to do.
  // `spare` and `derivatives` are laid out like the scores. If given, `derivatives` gets those by the incoming score.
  bool adjust(T* spare, T* derivatives = nullptr) const {
    const Scoring& scoring = *head_.scoring;
    const bool ragged = kAlongKeys && lanes_.size() % kLanes<T> != 0;  // the lanes past the last key must not count
    if (derivatives != nullptr) each_vector([&](Index at, Index, Index) { store(derivatives + at, splat(T(1))); });
    if (scoring.softcap > 0) cap(derivatives);
    if (scoring.function != nullptr) call_function(derivatives);
    if (head_.slope != 0) add_alibi();
    if (head_.bias.given()) add_bias(spare);
    if (!visible_.complete || ragged) hide();
    return scoring.softcap > 0 || scoring.function != nullptr || head_.slope != 0 || head_.bias.given() ||
           !visible_.complete || ragged;
  }

  // Calls visit(at, lane, kept) for every vector, where kept tells which of its lanes dropout spares.
  template <class Visit>
  HEED_INLINE void with_dropout(Visit visit) const {
    using Bits = LanesOf<std::uint32_t, T>;
    const std::uint32_t line_seed = kAlongKeys ? head_.query_seed : head_.key_seed;
    const std::uint32_t lane_seed = kAlongKeys ? head_.key_seed : head_.query_seed;
    const std::uint32_t threshold = head_.dropped_below;
    const Index lines = lines_.size(), step = step_;
    std::uint32_t line_hashes[kTileKeys];
    for (Index line = 0; line < lines; ++line) {
      line_hashes[line] = scramble(static_cast<std::uint32_t>(lines_.begin + line) + line_seed);
    }
    for (Index lane = 0; lane < lanes_.size(); lane += kLanes<T>) {
      const Bits numbers = __builtin_convertvector(lane_numbers<Word<T>>(), Bits);
      const Bits hashes = scramble(numbers + (static_cast<std::uint32_t>(lanes_.begin + lane) + lane_seed));
      for (Index line = 0; line < lines; ++line) {
        const auto draws = __builtin_convertvector(dropout_draw(hashes ^ line_hashes[line]), Words<T>);
        visit(line * step + lane, lane, draws >= threshold);
      }
    }
  }

  // Zeroes the dropped weights. The caller scales the result by 1 / (1 - dropout).
  void drop() const {
    if (head_.scoring->dropout == 0) return;
    with_dropout(
        [scores = scores_](Index at, Index, auto kept) { store(scores + at, kept ? load(scores + at) : Vector<T>{}); });
  }

  // Calls visit(at, line, lane) for every vector; `at` is its offset in the tile.
  template <class Visit>
  HEED_INLINE void each_vector(Visit visit) const {
    const Index lines = lines_.size(), lanes = lanes_.size(), step = step_;
    for (Index lane = 0; lane < lanes; lane += kLanes<T>) {
      for (Index line = 0; line < lines; ++line) visit(line * step + lane, line, lane);
    }
  }

  // The tile's part of an n × m matrix, turned so that its rows are the tile's lines.
  Matrix part_of(const Matrix& matrix) const {
    const Matrix block = matrix.block(visible_.queries, visible_.keys);
    return kAlongKeys ? block : block.transposed();
  }

 private:
  static constexpr bool kAlongKeys = Along == Lanes::along_keys;

  void cap(T* derivatives) const {
    const auto limit = static_cast<T>(head_.scoring->softcap);
    each_vector([=, scores = scores_, inverse = 1 / limit](Index at, Index, Index) {
      const Vector<T> squashed = tanh(load(scores + at) * inverse);
      store(scores + at, squashed * limit);
      if (derivatives != nullptr) store(derivatives + at, T(1) - squashed * squashed);
    });
  }

  void call_function(T* derivatives) const {
    const Range i = visible_.queries, j = visible_.keys;
    const BlockFunction& function = *head_.scoring->function;
    if constexpr (kAlongKeys) {
      for (Index line = 0; line < i.size(); ++line) {
        function.apply(ScoreBlock<T>{scores_ + line * step_, nullptr, 1, head_.sequence, head_.index, i.begin + line, 1,
                                     j.begin, j.size()});
      }
    } else {
      function.apply(ScoreBlock<T>{scores_, derivatives, step_, head_.sequence, head_.index, i.begin, i.size(), j.begin,
                                   j.size()});
    }
  }

  void add_alibi() const {
    const double ahead = static_cast<double>(visible_.keys.begin - visible_.queries.begin) - head_.offset;
    const Vector<T> first = static_cast<T>(kAlongKeys ? ahead : -ahead) + lane_numbers<T>();
    each_vector([=, scores = scores_, slope = static_cast<T>(head_.slope)](Index at, Index line, Index lane) {
      store(scores + at, load(scores + at) - slope * abs(first + static_cast<T>(lane - line)));
    });
  }

  void add_bias(T* spare) const {
    const Matrix bias = part_of(head_.bias);
    const bool by_line = bias.col_step == 0;  // one number for each line
    pack(by_line ? bias.block({0, bias.rows}, {0, 1}).transposed() : bias, spare, by_line ? 0 : step_);
    // Only a score function leaves scores so low that a finite bias takes them to -inf. NaN sends the row to the
    // exact fallback instead.
    each_vector([=, scores = scores_, may_overflow = head_.scoring->function != nullptr](Index at, Index line, Index) {
      const Vector<T> score = load(scores + at), term = by_line ? splat(spare[line]) : load(spare + at);
      Vector<T> sum = score + term;
      if (may_overflow) sum = max(-score, -term) < kInfinity<T> ? sum + sum * T(0) : sum;
      store(scores + at, sum);
    });
  }

  void hide() const {
    constexpr Index kWordBits = 8 * sizeof(T);
    const auto keep_where = [](T* place, Words<T> visible) {
      store(place, visible != 0 ? load(place) : splat(-kInfinity<T>));
    };
    if constexpr (kAlongKeys) {
      const Words<T> lane_bits = splat(Word<T>{1}) << lane_numbers<Word<T>>();
      each_vector([&](Index at, Index line, Index lane) {
        const std::uint64_t bits = visible_.complete ? lowest_bits(lanes_.size()) : visible_.bits[line];
        keep_where(scores_ + at, lane_bits & static_cast<Word<T>>(bits >> lane));
      });
    } else {
      const Index lines = lines_.size(), step = step_;
      for (Index lane = 0; lane < lanes_.size(); lane += kLanes<T>) {
        for (Index first = 0; first < lines; first += kWordBits) {
          Word<T> parts[kLanes<T>];
          for (Index i = 0; i < kLanes<T>; ++i) parts[i] = static_cast<Word<T>>(visible_.bits[lane + i] >> first);
          Words<T> words = load(parts);
          T* place = scores_ + first * step + lane;
          for (Index left = smaller(kWordBits, lines - first); left > 0; --left, place += step, words >>= 1) {
            keep_where(place, words & 1);
          }
        }
      }
    }
  }

  const Head& head_;
  const Visibility& visible_;
  T* scores_;
  Index step_;
  Range lines_, lanes_;
};

}  // namespace heed::detail::HEED_ISA
