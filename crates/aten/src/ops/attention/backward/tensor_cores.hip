// Attention's backward pass for a 16-bit type, with aligned rows at most WIDTH wide, no mask and no dropout.
//
// A block keeps two tiles of its own, and pairs of the other side's tiles arrive while it works on the
// pair before. Each 32 threads take 16 of its rows. The notes have logarithms to base 2.

#include "mma.h"
#include "problem.h"

#define INPUTS const T* query, const T* key, const T* value, const void*, Problem p, const T* grad, Layout of_grad

constexpr int STRIDE = WIDTH + PADDING, AREA = TILE * STRIDE;
static_assert(THREADS == 2 * TILE, "each 32 threads take 16 rows");

// One head's matrix.
struct Matrix {
  const T* first;
  int64_t stride;
  int height, width;

  // Starts to copy the tile from row `top`, padded with zeros.
  ATEN_INLINE void start(T* tile, int top) const {
#pragma unroll
    for (int piece = 0; piece < TILE * WIDTH / 8; piece += THREADS) {
      const int row = (piece + threadIdx.x) / (WIDTH / 8), column = threadIdx.x % (WIDTH / 8) * 8;
      start_copy(tile + row * STRIDE + column, first + (top + row) * stride + column, top + row < height && column < width);
    }
  }
};

// The 16 rows of a strip. A thread has the rows `row(0)` and `row(1)` of the tile, at each `column(i)`.
template <int Columns> struct Strip {
  static constexpr int COUNT = Columns / 4;
  Sums parts[Columns / 8] = {};

  ATEN_INLINE float& operator()(int r, int i) { return parts[i / 2][r * 2 + i % 2]; }
};

ATEN_INLINE int row(int r) { return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + 8 * r; }
ATEN_INLINE int column(int i) { return i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2; }

// The products of the strip's rows of `own` with the rows of `other`.
ATEN_INLINE Strip<TILE> dot(const T* own, const T* other) {
  Strip<TILE> dots;
#pragma unroll
  for (int i = 0; i < WIDTH / 16; ++i) {
    const Left left = load_left<STRIDE>(own + threadIdx.x / 32 * 16 * STRIDE, 0, i);
#pragma unroll
    for (int j = 0; j < TILE / 16; ++j) multiply_add(dots.parts + 2 * j, left, load_right<true, STRIDE>(other, j, i));
  }
  return dots;
}

ATEN_INLINE void add_weighted(Strip<WIDTH>& sums, const Strip<TILE>& weights, const T* other) {
#pragma unroll
  for (int i = 0; i < TILE / 16; ++i) {
    const Left left = round_to_left(weights.parts + 2 * i);
#pragma unroll
    for (int j = 0; j < WIDTH / 16; ++j) multiply_add(sums.parts + 2 * j, left, load_right<false, STRIDE>(other, i, j));
  }
}

// Stores one of this thread's rows, times `factor`, in a packed matrix with the sizes of `like`.
ATEN_INLINE void store(T* matrices, int64_t matrix, const Matrix& like, int top, Strip<WIDTH>& sums, int r, float factor) {
  T* const to = matrices + (matrix * like.height + top + row(r)) * like.width;
#pragma unroll
  for (int i = 0; i < sums.COUNT; i += 2) {
    if (top + row(r) >= like.height || column(i) >= like.width) continue;
    store_vector(to + column(i), bit_cast<Vector<T, 2>>(pack(sums(r, i) * factor, sums(r, i + 1) * factor)));
  }
}

struct Head {
  Matrix q, g, k, v;

  ATEN_INLINE Head(int64_t matrix, INPUTS) {
    const int64_t batch = p.heads.div(matrix), head = matrix - batch * p.heads.divisor;
    const int queries = p.queries.divisor, keys = p.keys, width = p.width, value_width = p.value_width;
    q = {query + p.query.at(batch, head), p.query.row, queries, width};
    g = {grad + of_grad.at(batch, head), of_grad.row, queries, value_width};
    k = {key + p.key.at(batch, head), p.key.row, keys, width};
    v = {value + p.value.at(batch, head), p.value.row, keys, value_width};
  }
};

// Loads the block's own tiles from row `top`, and calls `visit(first, own, other)` for each pair of the
// other side's from row `begin` to `end`. The second tile of a pair is AREA after the first.
template <class Visit>
ATEN_INLINE void sweep(const Matrix& a, const Matrix& b, int top, const Matrix& c, const Matrix& d, int begin, int end, Visit visit) {
  extern __shared__ Vector<T> shared[];
  T* const own = reinterpret_cast<T*>(shared);
  const auto pair = [&](int turn) { return own + (2 + turn % 2 * 2) * AREA; };
  if (begin >= end) return;
  __syncthreads();
  a.start(own, top), b.start(own + AREA, top);
  c.start(pair(0), begin), d.start(pair(0) + AREA, begin);
  for (int first = begin, turn = 0; first < end; first += TILE, ++turn) {
    await_copies();
    if (first + TILE < end) c.start(pair(turn + 1), first + TILE), d.start(pair(turn + 1) + AREA, first + TILE);
    visit(first, own, pair(turn));
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, WIDTH > 64 ? 2 : 3) of_queries(T* out, INPUTS, float* notes, const T* result) {
  const int queries = p.queries.divisor, tiles = (queries + TILE - 1) / TILE;
  const float scale = float(p.scale * M_LOG2E);
  for (int64_t task = blockIdx.x; task < p.matrices * tiles; task += gridDim.x) {
    const int64_t matrix = task / tiles;
    const int top = (tiles - 1 - task % tiles) * TILE;
    const Head head(matrix, query, key, value, nullptr, p, grad, of_grad);

    Strip<WIDTH> sums;
    float totals[2] = {}, peaks[2] = {-INFINITY, -INFINITY}, along[2] = {};
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const int64_t own = top + row(r);
      for (int at = threadIdx.x % 4 * 8; own < queries && at < head.g.width; at += 32) {
        Piece<> a, b;
        a.load(head.g.first + own * head.g.stride + at), b.load(result + (matrix * queries + own) * head.g.width + at);
#pragma unroll
        for (int i = 0; i < 8; ++i) along[r] += a[i] * b[i];
      }
      along[r] = warp_reduce(along[r], Sum{}, 4);
    }
    const int seen = p.visible(top + TILE - 1);
    sweep(head.q, head.g, top, head.k, head.v, 0, seen, [&](int first, const T* own, const T* other) {
      Strip<TILE> scores = dot(own, other), slopes = dot(own + AREA, other + AREA);
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const int end = p.visible(top + row(r)) - first;
        float peak = peaks[r];
#pragma unroll
        for (int i = 0; i < scores.COUNT; ++i) peak = fmaxf(peak, scores(r, i) = column(i) < end ? scores(r, i) * scale : -INFINITY);
        peak = warp_reduce(peak, Greater{}, 4);
        const float base = softmax_base(peak), decay = fast_exp2(peaks[r] - base);
        peaks[r] = peak, totals[r] *= decay;
#pragma unroll
        for (int i = 0; i < sums.COUNT; ++i) sums(r, i) *= decay;
#pragma unroll
        for (int i = 0; i < scores.COUNT; ++i) totals[r] += scores(r, i) = fast_exp2(scores(r, i) - base);
        if (seen <= TILE) {
          float sum = 0;
#pragma unroll
          for (int i = 0; i < scores.COUNT; ++i) sum += scores(r, i) * slopes(r, i);
          along[r] = mean_of(warp_reduce(sum, Sum{}, 4), warp_reduce(totals[r], Sum{}, 4));
        }
#pragma unroll
        for (int i = 0; i < scores.COUNT; ++i) slopes(r, i) = scores(r, i) * (slopes(r, i) - along[r]);
      }
      add_weighted(sums, slopes, other);
    });
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const float total = warp_reduce(totals[r], Sum{}, 4);
      store(out, matrix, head.q, top, sums, r, total == 0 ? 0 : float(p.scale) / total);
      if (threadIdx.x % 4 > 0 || top + row(r) >= queries) continue;
      store_vector<2>(notes + 2 * (matrix * queries + top + row(r)), {{total == 0 ? 0 : peaks[r] + log2f(total), along[r]}});
    }
  }
}

// Here a thread's rows are keys, and its columns are queries.
extern "C" __global__ void __launch_bounds__(THREADS, WIDTH > 64 ? 2 : 3) of_keys(T* out, INPUTS, const float* notes, T* of_values) {
  const int queries = p.queries.divisor, tiles = (p.keys + TILE - 1) / TILE, diagonal = p.diagonal;
  const float scale = float(p.scale * M_LOG2E);
  for (int64_t task = blockIdx.x; task < p.matrices * tiles; task += gridDim.x) {
    const int64_t matrix = task / tiles;
    const int top = task % tiles * TILE;
    const Head head(matrix, query, key, value, nullptr, p, grad, of_grad);

    Strip<WIDTH> key_sums, value_sums;
    sweep(head.k, head.v, top, head.q, head.g, max(top - diagonal, 0), queries, [&](int first, const T* own, const T* other) {
      Strip<TILE> weights = dot(own, other), slopes = dot(own + AREA, other + AREA);
#pragma unroll
      for (int i = 0; i < weights.COUNT; ++i) {
        const int at = first + column(i);
        const Vector<float, 2> note = load_vector<2>(notes + 2 * (matrix * queries + min(at, queries - 1)));
#pragma unroll
        for (int r = 0; r < 2; ++r) {
          const bool sees = at < queries && top + row(r) <= at + diagonal;
          weights(r, i) = sees ? fast_exp2(weights(r, i) * scale - note[0]) : 0;
          slopes(r, i) = weights(r, i) * (slopes(r, i) - note[1]);
        }
      }
      add_weighted(value_sums, weights, other + AREA);
      add_weighted(key_sums, slopes, other);
    });
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      store(out, matrix, head.k, top, key_sums, r, float(p.scale));
      store(of_values, matrix, head.v, top, value_sums, r, 1);
    }
  }
}
