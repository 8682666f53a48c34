// What the kernels for tensor cores share: tiles of rows in shared memory, and strips of 16 rows in registers.
// A block has THREADS threads, and its rows are at most WIDTH wide.
#pragma once

#include "dropout.h"
#include "mma.h"
#include "sequence.h"

// A piece follows each row in shared memory, so that eight neighbouring rows are in different banks.
constexpr int STRIDE = WIDTH + PIECE;

// Tells the compiler that 32 threads have one value, so that a branch on it is cheap.
ATEN_INLINE int uniform(int x) { return shuffle(x, 0, 32); }

// A block's batch, its first head and its first row, which may be past the end.
struct Task {
  int batch, head, top;
};

// As in order.rs.
struct Order {
  int stacks, tiles, together, turn, searches;

  // For stacks of so many `heads`. The last queries and the first keys take the longest, so they go first.
  template <bool OfKeys, int Rows> ATEN_INLINE Task task(const Problem& p, int heads) const {
    const int block = blockIdx.x, alone = stacks - together;
    const int at = block < turn ? block : stacks * tiles - 1 - (block - turn), rest = at - alone * tiles;
    const int stack = rest < 0 ? at / tiles : alone + rest % together, rank = rest < 0 ? at % tiles : rest / together;
    const int tile = OfKeys ? rank : tiles - 1 - rank;
    if (!searches) return {p.heads.div(stack * heads), p.heads.mod(stack * heads), tile * Rows};

    const auto first_tile = [&](int batch) {
      return (OfKeys ? uint64_t(p.packing.of_keys[batch]) : uint64_t(p.packing.of_queries[batch]) * heads) / Rows + batch;
    };
    int batch = 0;
    uint64_t first = 0;
    for (int end = p.packing.sequences; end - batch > 1;) {
      const int middle = (batch + end) / 2;
      const uint64_t found = first_tile(middle);
      if (found <= uint64_t(tile)) batch = middle, first = found;
      else end = middle;
    }
    return {batch, stack * heads, int(least<int64_t>(int64_t(tile - first) * Rows, 1 << 30))};
  }
};

// Starts to copy `height` rows of `width`, which begin at `row_at(row)`, and pads them with zeros.
template <int Height, class RowAt>
ATEN_INLINE void start_tile(T* tile, int height, int width, RowAt row_at) {
  constexpr int ACROSS = WIDTH % (8 * PIECE) == 0 ? 8 : 4;
  static_assert(Height % (THREADS / ACROSS) == 0, "every thread copies as many rows");
  const int top = threadIdx.x / ACROSS, left = threadIdx.x % ACROSS * PIECE;
#pragma unroll
  for (int down = 0; down < Height; down += THREADS / ACROSS) {
    const T* from = row_at(top + down) + left;
#pragma unroll
    for (int right = 0; right < WIDTH; right += ACROSS * PIECE) {
      const bool present = top < height - down && left < width - right;
      start_copy(tile + (top + down) * STRIDE + left + right, from + right, present);
    }
  }
}

// A matrix whose rows are less than 2^31 bytes apart.
struct Matrix {
  const T* first;
  int row_bytes, width;

  ATEN_INLINE Matrix(const T* first, const Layout& layout, int width)
      : first(first), row_bytes(layout.row * sizeof(T)), width(width) {}

  ATEN_INLINE const T* row(int at) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const char*>(first) + int64_t(at) * row_bytes);
  }

  template <int Height> ATEN_INLINE void start(T* tile, int top, int end) const {
    start_tile<Height>(tile, end - top, width, [&](int at) { return row(top + at); });
  }
};

// In the strips of its 32 threads, a thread has every eighth row from `upper_row()`. Its i-th number in a row
// is in the column `left_column() + column(i)`.
ATEN_INLINE int upper_row() { return threadIdx.x % 32 / 4; }
ATEN_INLINE int left_column() { return threadIdx.x % 4 * 2; }
ATEN_INLINE int column(int i) { return i / 2 * 8 + i % 2; }

// Height strips of numbers, which share every read of a tile. A thread has COUNT in each of ROWS_EACH rows.
template <int Height, int Columns> struct Strips {
  static constexpr int COUNT = Columns / 4, ROWS_EACH = 2 * Height;
  Sums parts[Height][Columns / 8];

  ATEN_INLINE float& operator()(int r, int i) { return parts[r / 2][i / 2][r % 2 * 2 + i % 2]; }

  template <class Visit> ATEN_INLINE void each(Visit visit) {
#pragma unroll
    for (int r = 0; r < ROWS_EACH; ++r) {
#pragma unroll
      for (int i = 0; i < COUNT; ++i) visit((*this)(r, i), r, i);
    }
  }

  // Becomes the products of the strips' rows, from `own`, with the rows of the tile `other`.
  ATEN_INLINE void dot(const T* own, const T* other) {
    *this = {};
#pragma unroll
    for (int i = 0; i < WIDTH / 16; ++i) {
      Left left[Height];
#pragma unroll
      for (int s = 0; s < Height; ++s) left[s] = load_left<STRIDE>(own, s, i);
#pragma unroll
      for (int j = 0; j < Columns / 16; ++j) {
        const Right right = load_right<true, STRIDE>(other, j, i);
#pragma unroll
        for (int s = 0; s < Height; ++s) multiply_add(parts[s] + 2 * j, left[s], right);
      }
    }
  }

  // Adds the i-th 16 rows of a tile, times their `weights`, which are rounded to T.
  template <int Terms> ATEN_INLINE void add_weighted(const Strips<Height, Terms>& weights, const T* tile, int i) {
    Left left[Height];
#pragma unroll
    for (int s = 0; s < Height; ++s) left[s] = round_to_left(weights.parts[s] + 2 * i);
#pragma unroll
    for (int j = 0; j < Columns / 16; ++j) {
      const Right right = load_right<false, STRIDE>(tile, i, j);
#pragma unroll
      for (int s = 0; s < Height; ++s) multiply_add(parts[s] + 2 * j, left[s], right);
    }
  }

  // Turns products into scores. The strips' columns count from `first`. Row r sees those before
  // `end(r)`, and its line of the mask begins at `start(r)` and goes on by `step`.
  template <class Start, class End>
  ATEN_INLINE void score(const Problem& p, const void* mask, Start start, int64_t step, int first, End end) {
    first += left_column();
    // One copy of the code that reads a mask serves every row.
#pragma unroll 1
    for (int turn = 0; turn < ROWS_EACH; ++turn) {
      float biases[COUNT];
      p.biases(biases, mask, start(turn) + first * step, step, end(turn) - first, [](int i) { return column(i); });
#pragma unroll
      for (int r = 0; r < ROWS_EACH; ++r) {
        if (r != turn) continue;
#pragma unroll
        for (int i = 0; i < COUNT; ++i) (*this)(r, i) = p.score((*this)(r, i), biases[i]);
      }
    }
  }

  // Hides the columns before `edge(r)`, or else those from there on.
  template <bool Before, class Edge> ATEN_INLINE void hide(int first, Edge edge) {
#pragma unroll
    for (int r = 0; r < ROWS_EACH; ++r) {
      const int at = edge(r) - first - left_column();
#pragma unroll
      for (int i = 0; i < COUNT; ++i) {
        if ((column(i) < at) == Before) (*this)(r, i) = -INFINITY;
      }
    }
  }

  // The bit `r * COUNT + i` says whether dropout keeps that weight. The queries are the strips' rows, or
  // their columns if they are Transposed, and `number(query)` is that of a query's first weight in them.
  //
  // The generator gives four neighbouring keys at once, of which a thread has one or two. So each thread
  // draws whole runs of a query's keys, and takes its own bits from the others.
  template <bool Transposed, class Number> ATEN_INLINE static uint64_t kept(const Dropout& dropout, Number number) {
    constexpr int QUERY_COUNT = Transposed ? Columns : 16 * Height, KEY_COUNT = 16 * Height * Columns / QUERY_COUNT;
    constexpr int BITS = ROWS_EACH * COUNT, SHORTER = BITS < KEY_COUNT ? BITS : KEY_COUNT;
    constexpr int RUN = SHORTER < 32 ? SHORTER : 32;
    static_assert(BITS <= 64, "a thread's bits fit one word");
    uint32_t runs[BITS / RUN];
#pragma unroll
    for (int i = 0; i < BITS / RUN; ++i) {
      const int run = 32 * i + threadIdx.x % 32;
      runs[i] = dropout.kept<RUN>(number(run % QUERY_COUNT) + run / QUERY_COUNT * RUN);
    }
    const int top = Transposed ? left_column() : upper_row(), left = Transposed ? upper_row() : left_column();
    uint64_t bits = 0;
#pragma unroll
    for (int q = 0; q < (Transposed ? COUNT : ROWS_EACH); ++q) {
      uint32_t word = 0;
#pragma unroll
      for (int k = 0; k < (Transposed ? ROWS_EACH : COUNT); ++k) {
        const int key = Transposed ? 8 * k : column(k), run = key / RUN * QUERY_COUNT + (Transposed ? column(q) : 8 * q);
        if (key % RUN == 0) word = shuffle(runs[run / 32], run % 32 + top, 32) >> left;
        bits |= uint64_t(word >> key % RUN & 1) << (Transposed ? k * COUNT + q : q * COUNT + k);
      }
    }
    return bits;
  }

  ATEN_INLINE void drop(uint64_t kept, float gain = 1) {
    each([&](float& x, int r, int i) { x = kept >> (r * COUNT + i) & 1 ? x * gain : 0; });
  }

  // Writes `height` rows of `width`, times `factor(r)`, to `row_at(row)`. They pass through the rows from
  // `own` in shared memory, so that they leave in whole pieces.
  template <class Factor, class RowAt> ATEN_INLINE void store(T* own, int height, int width, Factor factor, RowAt row_at) {
#pragma unroll
    for (int r = 0; r < ROWS_EACH; ++r) {
      const float times = factor(r);
#pragma unroll
      for (int i = 0; i < COUNT; i += 2) {
        const Vector<T, 2> two = round_pair((*this)(r, i) * times, (*this)(r, i + 1) * times);
        store_vector(own + (upper_row() + 8 * r) * STRIDE + left_column() + column(i), two);
      }
    }
    __syncwarp();
    constexpr int ACROSS = Columns % (8 * PIECE) == 0 ? 8 : 4;
#pragma unroll
    for (int down = 0; down < 16 * Height; down += 32 / ACROSS) {
      const int row = down + threadIdx.x % 32 / ACROSS, left = threadIdx.x % ACROSS * PIECE;
      T* const to = row_at(row);
#pragma unroll
      for (int at = 0; at < Columns; at += ACROSS * PIECE) {
        if (row < height && left + at < width) store_vector(to + left + at, load_vector<PIECE>(own + row * STRIDE + left + at));
      }
    }
  }
};
