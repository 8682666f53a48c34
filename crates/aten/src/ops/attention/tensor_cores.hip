// Attention for a 16-bit type, whose rows are aligned and at most WIDTH wide.
//
// A block takes ROWS queries, and goes through the keys KEYS at a time. Values arrive while it
// computes scores, and the next keys while it uses the values. The weights are rounded to T for
// the second product, as in FlashAttention.
//
// A few queries would leave most rows empty, so the heads that share their keys and values are
// stacked, and read them once. The grid's y splits the keys. It deals out their tiles in turn,
// which keeps the shares even when a mask hides the end of a cache.

#include "join.h"
#include "mma.h"
#include "stack.h"

// Each 32 threads take STRIPS strips of 16 rows, which share every read of a key or a value.
constexpr int STRIPS = ROWS / (THREADS / 32) / 16, STRIDE = WIDTH + PADDING;

// As in tensor_cores.rs.
struct Plan {
  int stacks, heads, tiles, together, turn;

  // The stack and the tile of this block. See Note [The order of attention's blocks].
  ATEN_INLINE Array<int, 2> task() const {
    const int block = blockIdx.x, alone = stacks - together;
    const int at = block < turn ? block : gridDim.x - 1 - (block - turn), rest = at - alone * tiles;
    if (rest < 0) return {{at / tiles, tiles - 1 - at % tiles}};
    return {{alone + rest % together, tiles - 1 - rest / together}};
  }
};

// Starts to copy `height` rows of `width`, which begin at `row_at(row)`, and pads them with zeros.
template <int Height, class RowAt>
ATEN_INLINE void start_tile(T* tile, int height, int width, RowAt row_at) {
  constexpr int ACROSS = WIDTH % 64 == 0 ? 8 : 4;
  const int top = threadIdx.x / ACROSS, left = threadIdx.x % ACROSS * 8;
#pragma unroll
  for (int down = 0; down < Height; down += THREADS / ACROSS) {
    const T* from = row_at(top + down) + left;
#pragma unroll
    for (int right = 0; right < WIDTH; right += ACROSS * 8) {
      const bool present = top < height - down && left < width - right;
      start_copy(tile + (top + down) * STRIDE + left + right, from + right, present);
    }
  }
}

// One head's keys or values, and the tile in shared memory that they pass through.
struct Feed {
  T* tile;
  const T* matrix;
  int row_bytes, width;

  ATEN_INLINE const T* row(int at) const {
    const char* bytes = reinterpret_cast<const char*>(matrix);
    return reinterpret_cast<const T*>(bytes + int64_t(at) * row_bytes);
  }

  ATEN_INLINE void start(int first, int end) const {
    start_tile<KEYS>(tile, end - first, width, [&](int at) { return row(first + at); });
  }

  ATEN_INLINE void hint(int first, int end) const {
    const int at = first + threadIdx.x % KEYS;
#pragma unroll
    for (int right = 0; right < WIDTH; right += THREADS / KEYS * 64) {
      const int column = right + threadIdx.x / KEYS * 64;
      if (at < end && column < width) prefetch(row(at) + column);
    }
  }
};

// The strips' numbers in some columns. A thread has COUNT of them in each of 2 * STRIPS rows.
template <int Columns> struct Strips {
  static constexpr int COUNT = Columns / 4;
  Sums parts[STRIPS][Columns / 8];

  ATEN_INLINE float& operator()(int r, int i) { return parts[r / 2][i / 2][r % 2 * 2 + i % 2]; }
};

ATEN_INLINE void compute_scores(Strips<KEYS>& scores, const T* queries, const T* keys) {
  scores = {};
#pragma unroll
  for (int i = 0; i < WIDTH / 16; ++i) {
    Left q[STRIPS];
#pragma unroll
    for (int s = 0; s < STRIPS; ++s) q[s] = load_left<STRIDE>(queries, s, i);
#pragma unroll
    for (int j = 0; j < KEYS / 16; ++j) {
      const Right k = load_right<true, STRIDE>(keys, j, i);
#pragma unroll
      for (int s = 0; s < STRIPS; ++s) multiply_add(scores.parts[s] + 2 * j, q[s], k);
    }
  }
}

// The running softmax of a thread's rows. Scores are multiplied by `scale`, which is positive.
struct Softmax {
  float scale, peaks[2 * STRIPS], totals[2 * STRIPS] = {};
  Strips<WIDTH> sums = {};

  ATEN_INLINE explicit Softmax(float scale) : scale(scale) {
#pragma unroll
    for (int r = 0; r < 2 * STRIPS; ++r) peaks[r] = -INFINITY;
  }

  // Subtracting first is exact near the peak, however large that is.
  ATEN_INLINE float weight(float score, float peak) const {
    return fast_exp2((score - softmax_base(peak)) * (scale * float(M_LOG2E)));
  }

  ATEN_INLINE void add(Strips<KEYS>& scores, const T* values) {
#pragma unroll
    for (int r = 0; r < 2 * STRIPS; ++r) {
      float peak = peaks[r];
#pragma unroll
      for (int i = 0; i < scores.COUNT; ++i) peak = fmaxf(peak, scores(r, i));
      peak = warp_reduce(peak, Greater{}, 4);
      const float decay = weight(peaks[r], peak);
      peaks[r] = peak;
      totals[r] *= decay;
#pragma unroll
      for (int i = 0; i < sums.COUNT; ++i) sums(r, i) *= decay;
    }
#pragma unroll
    for (int i = 0; i < KEYS / 16; ++i) {
      Left weights[STRIPS];
#pragma unroll
      for (int r = 0; r < 2 * STRIPS; ++r) {
#pragma unroll
        for (int j = 4 * i; j < 4 * i + 4; ++j) {
          totals[r] += scores(r, j) = weight(scores(r, j), peaks[r]);
        }
      }
#pragma unroll
      for (int s = 0; s < STRIPS; ++s) weights[s] = round_to_left(scores.parts[s] + 2 * i);
#pragma unroll
      for (int j = 0; j < WIDTH / 16; ++j) {
        const Right v = load_right<false, STRIDE>(values, i, j);
#pragma unroll
        for (int s = 0; s < STRIPS; ++s) multiply_add(sums.parts[s] + 2 * j, weights[s], v);
      }
    }
  }
};

// With split keys it writes `partials` for `join`, and not `out`.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    attend(T* out, const T* query, const T* key, const T* value, const void* mask, Problem p,
           Plan plan, float* partials) {
  extern __shared__ Vector<T> shared[];
  T* const queries = reinterpret_cast<T*>(shared);
  const Array<int, 2> task = plan.task();
  const int matrix = task[0] * plan.heads, top = task[1] * ROWS;
  const Stack stack = {p, p.heads.div(matrix), p.heads.mod(matrix), plan.heads};
  const Feed keys = {queries + ROWS * STRIDE, key + p.key.at(stack.batch, stack.head),
                     int(p.key.row * sizeof(T)), int(p.width)};
  const Feed values = {keys.tile + KEYS * STRIDE, value + p.value.at(stack.batch, stack.head),
                       int(p.value.row * sizeof(T)), int(p.value_width)};
  Share share = {int(blockIdx.y * KEYS), stack.most_visible(top, ROWS), int(gridDim.y * KEYS)};

  // The first keys and values can be on their way while the mask, or the last kernel, is awaited.
  keys.hint(share.begin, share.end), values.hint(share.begin, share.end);
  await_previous_kernel();
  start_tile<ROWS>(queries, stack.rows() - top, keys.width,
                   [&](int row) { return query + stack.at(p.query, top + row); });
  // With no bias to add, a positive scale is left to the softmax, where it costs nothing.
  const bool biased = share.trim(stack, mask, values.tile) || !(float(p.scale) > 0);
  if (share.begin < share.end) keys.start(share.begin, share.end);

  // This thread has every eighth row from `upper`. Its i-th key is `pair + column(i)` of a tile.
  const int strip = uniform(threadIdx.x / 32) * 16 * STRIPS, upper = strip + threadIdx.x % 32 / 4;
  const int pair = threadIdx.x % 4 * 2, warp_rows = warp_size() / 2 * STRIPS;
  const auto column = [](int i) { return i / 2 * 8 + i % 2; };
  const int warp_end = stack.most_visible(top + strip / warp_rows * warp_rows, warp_rows);
  const int seen_by_all = min(stack.least_visible(top + strip), share.end);

  Softmax softmax(biased ? 1 : float(p.scale));
  for (int first = share.begin; first < share.end; first += share.step) {
    await_copies();
    values.start(first, share.end);
    // A warp that sees none of these keys only helps to copy.
    Strips<KEYS> scores;
    if (first < warp_end) compute_scores(scores, queries + strip * STRIDE, keys.tile);
    await_copies();
    if (first + share.step < share.end) keys.start(first + share.step, share.end);
    if (first >= warp_end) continue;

    const auto visible = [&](int r) {
      return min(stack.visible(top + upper + 8 * r), share.end) - first - pair;
    };
    if (biased) {
      // One copy of the code that reads a mask serves every row.
#pragma unroll 1
      for (int turn = 0; turn < 2 * STRIPS; ++turn) {
        const int64_t mask_row = stack.at(p.mask, top + upper + 8 * turn);
        float biases[scores.COUNT];
        p.biases(biases, mask, mask_row + (first + pair) * p.mask.column, visible(turn), column);
#pragma unroll
        for (int r = 0; r < 2 * STRIPS; ++r) {
          if (r != turn) continue;
#pragma unroll
          for (int i = 0; i < scores.COUNT; ++i) scores(r, i) = p.score(scores(r, i), biases[i]);
        }
      }
    } else if (first + KEYS > seen_by_all) {
#pragma unroll
      for (int r = 0; r < 2 * STRIPS; ++r) {
        const int end = visible(r);
#pragma unroll
        for (int i = 0; i < scores.COUNT; ++i) {
          if (column(i) >= end) scores(r, i) = -INFINITY;
        }
      }
    }
    softmax.add(scores, values.tile);
  }

  // The results take the place of the queries, from where they leave in whole pieces.
  if (share.begin >= share.end) await_copies();
  const int64_t first_row = matrix * p.queries.divisor + top;
  const int width = values.width, height = stack.rows() - top;
#pragma unroll
  for (int r = 0; r < 2 * STRIPS; ++r) {
    const float total = warp_reduce(softmax.totals[r], Sum{}, 4);
    const int row = upper + 8 * r;
    if (!partials) {
      const float factor = total == 0 ? 0 : 1 / total;
      if (p.logsumexp && pair == 0 && row < height) p.logsumexp[first_row + row] = softmax.peaks[r] * softmax.scale + logf(total);
#pragma unroll
      for (int i = 0; i < WIDTH / 4; i += 2) {
        const unsigned two = pack(softmax.sums(r, i) * factor, softmax.sums(r, i + 1) * factor);
        store_vector(queries + row * STRIDE + pair + column(i), bit_cast<Vector<T, 2>>(two));
      }
    } else if (row < height) {
      float* partial = partials + ((first_row + row) * gridDim.y + blockIdx.y) * (width + 2);
#pragma unroll
      for (int i = 0; i < WIDTH / 4; i += 2) {
        const Vector<float, 2> two = {{softmax.sums(r, i), softmax.sums(r, i + 1)}};
        if (column(i) < width) store_vector(partial + pair + column(i), two);
      }
      if (pair == 0) store_vector<2>(partial + width, {{softmax.peaks[r] * softmax.scale, total}});
    }
  }
  if (partials) return;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < STRIPS * WIDTH / 16; ++i) {
    const int piece = 32 * i + threadIdx.x % 32;
    const int row = strip + piece / (WIDTH / 8), at = piece % (WIDTH / 8) * 8;
    if (row >= height || at >= width) continue;
    store_vector(out + (first_row + row) * width + at, load_vector<8>(queries + row * STRIDE + at));
  }
}
