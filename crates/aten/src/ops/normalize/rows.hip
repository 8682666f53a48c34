// softmax and the norms, over the rows of a contiguous tensor that is aligned to 16 bytes.
//
// A row need not be aligned. Threads take the tensor's aligned 16-byte pieces, so only the first
// and the last piece of a row are read and written an element at a time.

#include "rules.h"

constexpr int V = lanes<T>;
static_assert(PIECES == 4, "Tile::fold joins four results");
static_assert(sizeof(Summary) == SUMMARY_LEN * sizeof(Acc), "gpu.rs allocates the summaries");

struct Rows {
  int64_t count, length;
  // For group_norm: the rows in a sample, and the elements in a channel.
  Divider groups, channel;
  double eps;
};

// The weight and the bias. Either may be null, and both are aligned to 16 bytes.
struct Affine {
  const T *weight, *bias;

  // `column` is that of `x[0]`. The row has the elements from `begin` to `end`.
  ATEN_INLINE void apply(Acc (&x)[V], const Rows& rows, int64_t row, int64_t column, int begin,
                         int end) const {
    if constexpr (Rule::by_channel) {
      const int64_t size = rows.channel.divisor, left = rows.groups.mod(row) * rows.length;
      int64_t channel = rows.channel.div(left + (column < 0 ? 0 : column));
      int64_t rest = (channel + 1) * size - left - column;
      Acc w = weight ? Acc(weight[channel]) : Acc(1), b = bias ? Acc(bias[channel]) : Acc(0);
#pragma unroll
      for (int i = 0; i < V; ++i) {
        if (i == rest && i < end) {
          ++channel, rest += size;
          if (weight) w = weight[channel];
          if (bias) b = bias[channel];
        }
        x[i] = x[i] * w + b;
      }
    } else if (begin <= 0 && end >= V && column % V == 0) {
      Piece<> w, b;
      if (weight) w.load(weight + column);
      if (bias) b.load(bias + column);
#pragma unroll
      for (int i = 0; i < V; ++i) x[i] = (weight ? x[i] * w[i] : x[i]) + b[i];
    } else {
#pragma unroll
      for (int i = 0; i < V; ++i) {
        const bool inside = i >= begin && i < end;
        const Acc w = weight && inside ? Acc(weight[column + i]) : Acc(1);
        x[i] = x[i] * w + (bias && inside ? Acc(bias[column + i]) : Acc(0));
      }
    }
  }
};

// A stretch of one row, in the registers of a row of the block.
struct Tile {
  Acc x[PIECES][V];
  // Where the tile starts in the tensor and in its row.
  int64_t start, column;
  // The part of the tile that belongs to the row.
  int begin, end;

  static ATEN_INLINE int size() { return PIECES * V * blockDim.x; }
  static ATEN_INLINE int offset(int piece) { return (piece * blockDim.x + threadIdx.x) * V; }
  ATEN_INLINE bool has(int at) const { return at >= begin && at < end; }
  ATEN_INLINE bool is_whole(int at) const { return at >= begin && at + V <= end; }

  ATEN_INLINE Tile(const T* input, const Rows& rows, int64_t row, int64_t index, Acc scale) {
    column = index * size() - uint64_t(row * rows.length) % V;
    start = row * rows.length + column;
    const int64_t rest = row < rows.count ? rows.length - column : 0;
    begin = column < 0 ? -column : 0;
    end = rest < 0 ? 0 : rest < size() ? rest : size();

    // Taking the row's first element from all of them keeps the rounding of the mean from showing
    // in a row that is far from zero. For 16-bit elements it never would.
    const bool shifts = Rule::centered && sizeof(T) > 2 && row < rows.count;
    const Acc pivot = shifts ? Acc(input[start - column]) : Acc(0);
    Piece<> pieces[PIECES];
#pragma unroll
    for (int p = 0; p < PIECES; ++p) {
      if (is_whole(offset(p))) pieces[p].load(input + start + offset(p));
    }
#pragma unroll
    for (int p = 0; p < PIECES; ++p) {
      const int at = offset(p);
      if (is_whole(at)) {
#pragma unroll
        for (int i = 0; i < V; ++i) x[p][i] = pieces[p][i] - pivot;
      } else {
#pragma unroll
        for (int i = 0; i < V; ++i) {
          x[p][i] = has(at + i) ? Acc(input[start + at + i]) - pivot : Rule::padding();
        }
      }
    }
    if (scale == 1) return;
#pragma unroll
    for (int i = 0; i < PIECES * V; ++i) x[i / V][i % V] *= scale;
  }

  // Sets what lies outside the row.
  ATEN_INLINE void pad(Acc value) {
#pragma unroll
    for (int p = 0; p < PIECES; ++p) {
      if (is_whole(offset(p))) continue;
#pragma unroll
      for (int i = 0; i < V; ++i) x[p][i] = has(offset(p) + i) ? x[p][i] : value;
    }
  }

  // How many of the row's elements this thread has.
  ATEN_INLINE int count() const {
    int count = 0;
#pragma unroll
    for (int p = 0; p < PIECES; ++p) {
      count += max(0, min(end, offset(p) + V) - max(begin, offset(p)));
    }
    return count;
  }

  template <class Term, class Combine> ATEN_INLINE Acc fold(Term term, Combine combine) const {
    Acc results[PIECES];
#pragma unroll
    for (int p = 0; p < PIECES; ++p) {
      results[p] = term(x[p][0]);
#pragma unroll
      for (int i = 1; i < V; ++i) results[p] = combine(results[p], term(x[p][i]));
    }
    return combine(combine(results[0], results[1]), combine(results[2], results[3]));
  }

  ATEN_INLINE void store(T* output, Rule rule, Affine affine, const Rows& rows, int64_t row) {
#pragma unroll
    for (int p = 0; p < PIECES; ++p) {
      const int at = offset(p);
      if (at >= end) continue;
#pragma unroll
      for (int i = 0; i < V; ++i) x[p][i] = rule(x[p][i]);
      if constexpr (Rule::affine) affine.apply(x[p], rows, row, column + at, begin - at, end - at);
      Vector<T> piece;
#pragma unroll
      for (int i = 0; i < V; ++i) piece[i] = T(x[p][i]);
      if (is_whole(at)) {
        store_vector(output + start + at, piece);
        continue;
      }
#pragma unroll
      for (int i = 0; i < V; ++i) {
        if (has(at + i)) output[start + at + i] = piece[i];
      }
    }
  }
};

struct Together {
  template <class Combine> ATEN_INLINE Acc operator()(Acc value, Combine combine) const {
    return reduce_across(value, combine);
  }
  // Whether it holds for any of the threads that must reduce at the same time.
  static ATEN_INLINE bool any(bool condition) {
    return blockDim.x <= warp_size() ? __any(condition) : __syncthreads_or(condition);
  }
};

// Lets a loop over rows take one twice, the second time scaled. Going round again takes no more
// code, and fewer registers than a path of its own would. See Note [Rescaling a row].
struct Attempt {
  Acc scale = 1;
  bool is_second = false;

  // Whether the row must be measured again. All the threads that reduce together get one answer.
  ATEN_INLINE bool repeats(Summary row, Acc eps) {
    if (!Rule::rescales || is_second) return false;
    scale = Rule::scale_for(row, eps);
    return is_second = Together::any(scale != 1);
  }
  ATEN_INLINE Rule rule(Summary row, Acc eps) const { return Rule(row, eps * scale * scale); }
};

#ifndef LONG_ROWS

// For rows of one tile, which are read once. Each row of the block takes one.
extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    short_rows(T* output, const T* input, const T* weight, const T* bias, Rows rows) {
  if (Rule::affine && !Rule::by_channel && blockIdx.x == 0) {
#pragma unroll 1
    for (int at = thread_rank() * V; at < rows.length; at += blockDim.x * blockDim.y * V) {
      if (weight) prefetch(weight + at);
      if (bias) prefetch(bias + at);
    }
  }
  await_previous_kernel();
  const int64_t step = int64_t(gridDim.x) * blockDim.y;
  Attempt attempt;
  for (int64_t first = int64_t(blockIdx.x) * blockDim.y; first < rows.count;) {
    const int64_t row = first + threadIdx.y;
    Tile tile(input, rows, row, 0, attempt.scale);
    const Summary summary = Rule::measure(tile, Acc(rows.length), Together{});
    if (attempt.repeats(summary, rows.eps)) continue;
    tile.store(output, attempt.rule(summary, rows.eps), {weight, bias}, rows, row);
    attempt = {}, first += step;
  }
}

#else

// For rows of several `tiles`, which are read twice, the second time mostly from the cache. The
// grid's y shares out the tiles. If it is more than 1, a first launch with no `output` fills
// `summaries`, and a second one reads them.
extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    long_rows(T* output, const T* input, const T* weight, const T* bias, Rows rows, int64_t tiles,
              Summary* summaries) {
  await_previous_kernel();
  Attempt attempt;
  for (int64_t row = blockIdx.x; row < rows.count;) {
    Summary summary = Rule::empty();
    if (output && summaries && !attempt.is_second) {
      for (unsigned part = threadIdx.x; part < gridDim.y; part += blockDim.x) {
        summary = Rule::merge(summary, summaries[row * gridDim.y + part]);
      }
    } else {
      // For a second attempt, each block measures the whole row by itself.
      const bool whole = attempt.is_second;
      for (int64_t index = whole ? 0 : blockIdx.y; index < tiles; index += whole ? 1 : gridDim.y) {
        Tile tile(input, rows, row, index, attempt.scale);
        summary = Rule::merge(summary, Rule::measure(tile, Acc(tile.count()), Alone{}));
      }
    }
    summary = Rule::combine(summary, Together{});
    if (output) {
      if (attempt.repeats(summary, rows.eps)) continue;
      // Backwards, since the last tiles are the likeliest to be in the cache.
      const Rule rule = attempt.rule(summary, rows.eps);
      for (int64_t index = tiles - 1 - blockIdx.y; index >= 0; index -= gridDim.y) {
        Tile(input, rows, row, index, attempt.scale).store(output, rule, {weight, bias}, rows, row);
      }
    } else if (threadIdx.x == 0) {
      summaries[row * gridDim.y + blockIdx.y] = summary;
    }
    attempt = {}, row += gridDim.x;
  }
}

#endif
