// These functions compute a few packed rows times a matrix that is read once, where it lies, in whichever order it is
// stored.
// Each page of that matrix is read from start to end where possible: jumping between neighbouring rows cuts Zen 4's
// read bandwidth to a third.
#pragma once

#include <limits>

#include "kernels/formats/packing.hpp"
#include "kernels/product/micro_kernel.hpp"
#include "kernels/product/read_ahead.hpp"
#include "kernels/simd/prefetch.hpp"

namespace heed::detail::HEED_ISA {

// These are rows of T, each filled up to whole vectors with zeros.
template <class T>
struct PackedRows {
  T* data;
  Index count, step;

  PackedRows from(Index row) const { return {data + row * step, count - row, step}; }
};

// What is fetched into the cache meanwhile: what `stream` says, or without one what lies `ahead` elements further on.
struct Fetch {
  Index ahead;
  ReadAhead* stream = nullptr;
};

// This is c = a·B or, with `add`, c += a·B, for a B whose rows are whole vectors. It comes from memory, and `a` has few
// rows.
template <class T, class Stored>
struct StreamedProduct {
  PackedRows<T> a;
  Lines<const Stored> b;
  Index depth, vectors;
  PackedRows<T> c;
  bool add;
  Fetch fetch;
};

inline constexpr int kWidestStream = 8;

// Computes one strip of C.
template <int Rows, int Vectors, class T, class Stored>
HEED_NOINLINE void stream_strip(const StreamedProduct<T, Stored>& p, Index row, Index column) {
  constexpr Index kVectorStored = kLanes<T> * sizeof(Stored);
  const Index a_step = p.a.step, b_step = p.b.step, c_step = p.c.step;
  const T* a = p.a.data + row * a_step;
  const Stored* b = p.b.data + column;
  const char* fetch = reinterpret_cast<const char*>(b + p.fetch.ahead);
  Index fetch_step = b_step * Index{sizeof(Stored)};
  if (p.fetch.stream != nullptr) {
    fetch_step = p.fetch.stream->share(Vectors * kVectorStored, Rows);
    fetch = p.fetch.stream->take(fetch_step * p.depth);
  }
  Vector<T> sums[Rows * Vectors];
  HEED_UNROLL for (auto& sum : sums) sum = Vector<T>{};
  HEED_UNROLL_BY(2)
  for (const T* const end = a + p.depth; a != end; ++a, b += b_step, fetch += fetch_step) {
    HEED_UNROLL for (Index at = 0; at < Vectors * kVectorStored; at += kCacheLine) prefetch_line(fetch + at);
    add_products<Rows, Vectors>(sums, a, a_step, b);
  }

  static constexpr T kZeros[Vectors * kLanes<T>] = {};
  T* c = p.c.data + row * c_step + column;
  const T* before = p.add ? c : kZeros;
  const Index before_step = p.add ? c_step : 0;
  HEED_UNROLL for (int r = 0; r < Rows; ++r, c += c_step, before += before_step) {
    HEED_UNROLL for (int v = 0; v < Vectors; ++v)
        store(c + v * kLanes<T>, sums[r * Vectors + v] + load(before + v * kLanes<T>));
  }
}

// Computes some vectors of C from `column` on, up to Vectors.
template <int Vectors, class T, class Stored>
HEED_INLINE void stream_columns(const StreamedProduct<T, Stored>& p, Index column, Index vectors) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return stream_columns<(Vectors > 4 ? 4 : Vectors - 1)>(p, column, vectors);
  }
  Index row = 0;
  if constexpr (kStripRows<Vectors> >= 4) {
    for (; row + 4 <= p.a.count; row += 4) stream_strip<4, Vectors>(p, row, column);
  }
  if constexpr (kStripRows<Vectors> >= 2) {
    for (; row + 2 <= p.a.count; row += 2) stream_strip<2, Vectors>(p, row, column);
  }
  for (; row < p.a.count; ++row) stream_strip<1, Vectors>(p, row, column);
}

// Wide strips read B in order, but pass over it once for every few rows. Each width is compiled for every format of B,
// so there are only those up to four vectors, and the widest.
template <class T, class Stored>
void stream(const StreamedProduct<T, Stored>& p) {
  constexpr Index kPasses = std::is_same_v<T, Stored> ? 2 : 1;  // More would cost more than the order gains.
  const bool has_few_rows = p.a.count <= kPasses * kStripRows<kWidestStream>;
  for (Index done = 0, vectors = 0; done < p.vectors; done += vectors) {
    const Index left = p.vectors - done;
    const bool is_widest = has_few_rows && left >= kWidestStream && left != kWidestStream + 1;
    vectors = is_widest ? kWidestStream : !has_few_rows ? next_strip_width(left) : left == 5 ? 3 : smaller(left, 4);
    stream_columns<kWidestStream>(p, done * kLanes<T>, vectors);
  }
}

// These are contiguous columns, `step` apart.
template <class Stored>
struct Columns {
  const Stored* data;
  Index count, length, step;
  Fetch fetch;
};

// to[j] is the sum of the lanes of partial[j], or with `add` that is added to it.
template <class T>
HEED_NOINLINE void store_sums(T* to, const Vector<T>* partial, bool add) {
  store(to, sum_each(partial) + (add ? load(to) : Vector<T>{}));
}

// The dot products of each of Rows rows of `a` with kLanes columns give one vector of `c`. Several groups of columns
// share the loads of `a`. They begin `gap` columns apart, so that each is a stream of its own.
template <int Rows, int Groups, bool Fetches, class T, class Stored>
HEED_NOINLINE void dot_strip(PackedRows<T> a, const Columns<Stored>& given, Index first, Index gap, PackedRows<T> c,
                             bool add) {
  const Columns<Stored> b = given;
  constexpr int kCount = kLanes<T>;
  const Index whole = b.length / kCount * kCount;
  ReadAhead* const stream = b.fetch.stream;
  const bool in_order = Fetches && stream != nullptr;
  constexpr Index kLoadBytes = kCount * sizeof(Stored);
  const Index share = in_order ? stream->share(kLoadBytes, Rows) : 0;
  const Index fetch_step = in_order ? Groups * share : kLoadBytes;
  const Index stream_bytes = in_order ? stream->share(Groups * b.length * Index{sizeof(Stored)}, Rows) : 0;
  Vector<T> partial[Rows * Groups][kCount];
  for (int j = 0; j < kCount; ++j) {
    const Stored* columns[Groups];
    const char* fetched[Groups];
    const char* const next = in_order ? stream->take(stream_bytes) : nullptr;
    HEED_UNROLL for (int g = 0; g < Groups; ++g) {
      columns[g] = b.data + smaller(first + g * gap + j, b.count - 1) * b.step;
      fetched[g] = in_order ? next + g * share : reinterpret_cast<const char*>(columns[g] + b.fetch.ahead);
    }
    Vector<T> sums[Rows * Groups];
    HEED_UNROLL for (auto& sum : sums) sum = Vector<T>{};
    const auto take = [&](Index at, auto load_column) HEED_INLINE_LAMBDA {
      HEED_UNROLL for (int g = 0; g < Groups; ++g) {
        const Vector<T> column = load_column(columns[g] + at);
        if (Fetches) prefetch_line(fetched[g]);
        fetched[g] += fetch_step;
        HEED_UNROLL for (int r = 0; r < Rows; ++r) sums[r * Groups + g] += load(a.data + r * a.step + at) * column;
      }
    };
    HEED_UNROLL_BY(2)
    for (Index at = 0; at < whole; at += kCount) take(at, [](const Stored* from) { return load_as<T>(from); });
    if (whole < b.length) take(whole, [&](const Stored* from) { return load_first<T>(from, b.length - whole); });
    HEED_UNROLL for (int i = 0; i < Rows * Groups; ++i) partial[i][j] = sums[i];
  }
  for (int i = 0; i < Rows * Groups; ++i) {
    store_sums(c.data + i / Groups * c.step + first + i % Groups * gap, partial[i], add);
  }
}

// This is for a B whose columns are contiguous.
template <class T, class Stored>
void multiply_by_dots(PackedRows<T> a, const Stored* b, const Matrix& B, Fetch fetch, PackedRows<T> c, bool add) {
  const Columns<Stored> columns{b, B.cols, B.rows, B.col_step, fetch};
  const Index half = divide_up(B.cols, kLanes<T>) / 2 * kLanes<T>;
  const bool in_order = fetch.stream != nullptr;
  const Index gap = in_order ? kLanes<T> : half;
  const auto all_rows = [&](auto groups, auto fetches, Index first) {
    Index r = 0;
    for (; r + 4 <= a.count; r += 4) dot_strip<4, groups(), fetches()>(a.from(r), columns, first, gap, c.from(r), add);
    for (; r + 2 <= a.count; r += 2) dot_strip<2, groups(), fetches()>(a.from(r), columns, first, gap, c.from(r), add);
    for (; r < a.count; ++r) dot_strip<1, groups(), fetches()>(a.from(r), columns, first, gap, c.from(r), add);
  };
  constexpr std::integral_constant<int, 2> kPair;
  for (Index first = 0; first < half; first += kLanes<T>) {
    in_order || fetch.ahead != 0 ? all_rows(kPair, std::true_type{}, in_order ? 2 * first : first)
                                 : all_rows(kPair, std::false_type{}, first);
  }
  if (2 * half < B.cols) all_rows(std::integral_constant<int, 1>{}, std::true_type{}, 2 * half);
}

// Computes one vector of a·B, for a row of `a` and up to kLanes contiguous columns. A single sum would wait for itself.
template <class T, class Stored>
HEED_NOINLINE Vector<T> narrow_product(const T* a, const Stored* b, Index rows, Index step, Index columns) {
  constexpr Index kChains = 8;
  Vector<T> sums[kChains];
  HEED_UNROLL for (auto& sum : sums) sum = Vector<T>{};
  Index j = 0;
  for (; j + kChains <= rows; j += kChains) {
    HEED_UNROLL for (Index k = 0; k < kChains; ++k) sums[k] += a[j + k] * load_first<T>(b + (j + k) * step, columns);
  }
  for (; j < rows; ++j) sums[0] += a[j] * load_first<T>(b + j * step, columns);
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
}

// This is for any other B, and takes a band of rows at a time. What cannot be loaded as whole vectors is packed.
template <class T, class Stored>
void multiply_by_bands(PackedRows<T> a, const Stored* b, const Matrix& B, Fetch fetch, PackedRows<T> c, bool add) {
  constexpr Index kTallest = 64;
  const bool is_one_row = a.count == 1 && B.col_step == 1;
  const bool is_narrow = is_one_row && B.cols < 3 * kLanes<T> && fetch.stream == nullptr;
  const Index whole = B.col_step == 1 && !is_narrow ? B.cols / kLanes<T> : 0;
  // Several strips pass over a wide band, and memory likes order.
  const Index in_order =
      B.row_step == B.cols && B.rows > 16 ? ReadAhead::kBandBytes / (B.cols * Index{sizeof(Stored)}) / 16 * 16 : 0;
  const Index height = whole > kWidestStrip ? smaller(kTallest, larger(16, in_order)) : kTallest;
  for (Index first = 0; first < B.rows; first += height, add = true) {
    const Range band = Range{first, B.rows}.piece(0, height);
    if (whole > 0) {
      stream<T, Stored>(
          {{a.data + first, a.count, a.step}, {b + first * B.row_step, B.row_step}, band.size(), whole, c, add, fetch});
    }
    for (Index v = whole; v * kLanes<T> < B.cols; ++v) {
      if (is_one_row) {
        const Index column = v * kLanes<T>;
        const Vector<T> sum = narrow_product(a.data + first, b + first * B.row_step + column, band.size(), B.row_step,
                                             smaller(kLanes<T>, B.cols - column));
        store(c.data + column, add ? sum + load(c.data + column) : sum);
        continue;
      }
      alignas(kVectorBytes) T packed[kTallest * kLanes<T>];
      pack(B.block(band, Range{0, B.cols}.piece(v, kLanes<T>)), packed, kLanes<T>);
      Product<T> product({a.count, 1, band.size()}, {a.data + first, a.step, 1}, {packed, kLanes<T>},
                         {c.data + v * kLanes<T>, c.step});
      product.add = add;
      multiply(product);
    }
  }
}

// Sets c = a·B, or c += a·B. Lanes past B's last column hold zeros or copies of it. At most `most_streams` contiguous
// rows of B are read at a time.
template <class T>
void multiply_streaming(PackedRows<T> a, const Matrix& B, Fetch fetch, PackedRows<T> c, bool add,
                        Index most_streams = std::numeric_limits<Index>::max()) {
  const bool by_dots = B.row_step == 1 && (B.col_step != 1 || B.cols == 1);
  // A long dot product is summed in pieces, or its rounding errors would add up to more than is promised.
  const Index piece = by_dots ? 64 * kLanes<T> : smaller(B.rows, most_streams);
  for (Index first = 0; first < B.rows; first += piece, a.data += piece, add = true) {
    const Matrix band = B.row_block({first, smaller(first + piece, B.rows)});
    with_storage<T>(band, [&](auto* b) {
      by_dots ? multiply_by_dots(a, b, band, fetch, c, add) : multiply_by_bands(a, b, band, fetch, c, add);
    });
  }
}

extern template void multiply_streaming(PackedRows<float>, const Matrix&, Fetch, PackedRows<float>, bool, Index);
extern template void multiply_streaming(PackedRows<double>, const Matrix&, Fetch, PackedRows<double>, bool, Index);

}  // namespace heed::detail::HEED_ISA
