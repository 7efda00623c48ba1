// These functions give a run's keys or values as a dense matrix in the kernels' own type, whatever their stored format.
#pragma once

#include "kernels/attention/key_source.hpp"
#include "kernels/formats/packing.hpp"

namespace heed::detail::HEED_ISA {

// `room` has room_to_pack numbers. Bytes become rows, filled up with zeros as pack() does.
// A run that is as good as packed stays where it is.
template <class T>
Matrix widened_keys(const KeyRun& run, T* room) {
  if constexpr (std::is_same_v<T, float>) {
    if (run.is_quantised()) {
      const QuantisedHead from = run.quantised;
      const Index keys = run.keys.rows, width = run.keys.cols, step = line_step<T>(width);
      for (Index c = 0; c < width; c += kLanes<T>) {
        const Vector<T> steps = load_as<T>(reinterpret_cast<const Bfloat16*>(from.steps) + c),
                        centres = load(from.centres + c);
        for (Index j = 0; j < keys; j += kLanes<T>) {
          Vector<T> square[kLanes<T>];
          HEED_UNROLL for (Index i = 0; i < kLanes<T>; ++i) square[i] =
              load_as<T>(from.keys + smaller(c + i, width - 1) * kPageTokens + j);
          transpose(square);
          HEED_UNROLL for (Index i = 0; i < kLanes<T>; ++i) {
            if (j + i < keys) store(room + (j + i) * step + c, square[i] * steps + centres);
          }
        }
      }
      return row_major(room, keys, width, step);
    }
  }
  return pack_if_needed(run.keys, room);
}

template <class T>
Matrix widened_values(const KeyRun& run, T* room) {
  if constexpr (std::is_same_v<T, float>) {
    if (run.is_quantised()) {
      const QuantisedHead from = run.quantised;
      const Index width = run.values.cols, step = line_step<T>(width);
      for (Index j = 0; j < run.values.rows; ++j) {
        for (Index c = 0; c < width; c += kLanes<T>) {
          store(room + j * step + c,
                load_first<T>(from.values + j * width + c, smaller(kLanes<T>, width - c)) * from.scales[j]);
        }
      }
      return row_major(room, run.values.rows, width, step);
    }
  }
  return pack_if_needed(run.values, room);
}

}  // namespace heed::detail::HEED_ISA
