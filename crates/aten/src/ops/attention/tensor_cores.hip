// Attention on tensor cores, for rows that are aligned and at most WIDTH wide.
//
// A block takes ROWS queries, and goes through the keys KEYS at a time. Values arrive while it
// computes scores, and the next keys while it uses the values. The weights are rounded to T for
// the second product, as in FlashAttention.
//
// A few queries would leave most rows empty, so the heads that share their keys and values are
// stacked, and read them once. The grid's y splits the keys. It deals out their tiles in turn,
// which keeps the shares even when a mask hides the end of a cache.
//
// Only the variants with EXTRAS take pages and dropout, for which the others have no registers to spare.

#include "join.h"
#include "stack.h"

// Each 32 threads take STRIPS strips of 16 rows.
constexpr int STRIPS = ROWS / (THREADS / 32) / 16;
using Scores = Strips<STRIPS, KEYS>;

// One head's keys or values, and the tile in shared memory that they pass through.
struct Feed {
  T* tile;
  Matrix matrix;
  const Layout& layout;
  Pages<int>& pages;

  ATEN_INLINE bool is_paged() const { return EXTRAS && pages.packing.table.first != nullptr; }

  ATEN_INLINE const T* paged_row(int at) const { return matrix.first + pages.find(at).in(layout); }

  ATEN_INLINE void start(int first, int end) const {
    if (!is_paged()) return matrix.start<KEYS>(tile, first, end);
    // The loads from the table all come before the first copy, so that they are waited for once.
    constexpr int DOWN = THREADS / 8;
    const T* rows[KEYS / DOWN];
#pragma unroll
    for (int i = 0; i < KEYS / DOWN; ++i) rows[i] = paged_row(min(first + i * DOWN + int(threadIdx.x / 8), end - 1));
    int next = 0;
    start_tile<KEYS>(tile, end - first, matrix.width, [&](int) { return rows[next++]; });
  }

  ATEN_INLINE void hint(int first, int end) const {
    const int at = first + threadIdx.x % KEYS;
    if (at >= end) return;
    const T* row = is_paged() ? paged_row(at) : matrix.row(at);
#pragma unroll
    for (int right = 0; right < WIDTH; right += THREADS / KEYS * 8 * PIECE) {
      const int column = right + threadIdx.x / KEYS * 8 * PIECE;
      if (column < matrix.width) prefetch(row + column);
    }
  }
};
static_assert(!EXTRAS || WIDTH % (8 * PIECE) == 0, "eight threads copy a row of a page");

// The running softmax of a thread's rows. Scores are multiplied by `scale`, which is positive.
struct Softmax {
  float scale, peaks[2 * STRIPS], totals[2 * STRIPS] = {};
  Strips<STRIPS, WIDTH> sums = {};

  ATEN_INLINE explicit Softmax(float scale) : scale(scale) {
#pragma unroll
    for (int r = 0; r < 2 * STRIPS; ++r) peaks[r] = -INFINITY;
  }

  // Subtracting first is exact near the peak, however large that is.
  ATEN_INLINE float weight(float score, float peak) const {
    return fast_exp2((score - softmax_base(peak)) * (scale * float(M_LOG2E)));
  }

  // `kept` is as in strips.h.
  ATEN_INLINE void add(Scores& scores, const T* values, uint64_t kept) {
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
#pragma unroll
      for (int r = 0; r < 2 * STRIPS; ++r) {
#pragma unroll
        for (int j = 4 * i; j < 4 * i + 4; ++j) {
          totals[r] += scores(r, j) = weight(scores(r, j), peaks[r]);
          if constexpr (EXTRAS) scores(r, j) = kept >> (r * scores.COUNT + j) & 1 ? scores(r, j) : 0;
        }
      }
      sums.add_weighted(scores, values, i);
    }
  }
};

// A stack has `heads` heads. Packed sequences have one more block, which checks them.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    attend(INPUTS, Results results, Order order, Divider heads, Dropout dropout) {
  extern __shared__ Vector<T> shared[];
  T* const queries = reinterpret_cast<T*>(shared);
  if (p.is_packed()) await_previous_kernel();
  if (int(blockIdx.x) == order.stacks * order.tiles) return report_wrong_runs(p);
  const Task task = order.task<false, ROWS>(p, heads.divisor);
  const Sequence<int> s(p, task.batch);
  const Stack stack = {s, task.head, heads};
  const int top = task.top;
  if (top >= stack.rows()) return;
  Pages<int> pages(s);
  const auto feed = [&](T* tile, const T* tensor, const Layout& layout, int width) -> Feed {
    return {tile, {tensor + s.key_at(layout, stack.head), layout, width}, layout, pages};
  };
  const Feed keys = feed(queries + ROWS * STRIDE, key, p.key, p.width);
  const Feed values = feed(keys.tile + KEYS * STRIDE, value, p.value, p.value_width);
  Share share = {stack.begin(top) + int(blockIdx.y * KEYS), stack.end(top + ROWS - 1), int(gridDim.y * KEYS)};

  // The first keys and values can be on their way while the mask, or the last kernel, is awaited.
  keys.hint(share.begin, share.end), values.hint(share.begin, share.end);
  await_previous_kernel();
  start_tile<ROWS>(queries, stack.rows() - top, p.width, [&](int row) { return query + stack.at(p.query, top + row); });
  // With no bias to add, a positive scale is left to the softmax, where it costs nothing.
  const bool biased = share.trim(stack, mask, values.tile) || !(float(p.scale) > 0);
  if (share.begin < share.end) keys.start(share.begin, share.end);

  // A warp whose keys end before a tile only helps to copy it.
  const int strip = uniform(threadIdx.x / 32) * 16 * STRIPS, warp_rows = warp_size() / 2 * STRIPS;
  const int warp_top = top + strip / warp_rows * warp_rows;
  const int warp_end = warp_top < stack.rows() ? stack.end(warp_top + warp_rows - 1) : 0;
  // Every row of the strips sees the keys between these two.
  const int common_begin = stack.begin(top + strip + 16 * STRIPS - 1), common_end = min(stack.end(top + strip), share.end);
  const auto row = [&](int r) { return top + strip + upper_row() + 8 * r; };
  // A block that is alone in reading its keys waits for the memory, so it asks for them a tile sooner.
  const bool streams = STRIPS == 1 && order.tiles == 1;

  Softmax softmax(biased ? 1 : float(p.scale));
  for (int first = share.begin; first < share.end; first += share.step) {
    const bool is_seen = first < warp_end;
    await_copies();
    values.start(first, share.end);
    if (streams) keys.hint(first + share.step, share.end);
    uint64_t kept = ~uint64_t(0);
#if EXTRAS
    if (is_seen && dropout.start) {
      kept = Scores::kept<false>(dropout, [&](int at) {
        return s.weight_at(stack.head_of(top + strip + at), stack.query_of(top + strip + at), first);
      });
    }
#endif
    Scores scores;
    if (is_seen) scores.dot(queries + strip * STRIDE, keys.tile);
    await_copies();
    if (first + share.step < share.end) keys.start(first + share.step, share.end);
    if (streams) values.hint(first + share.step, share.end);
    if (!is_seen) continue;

    const auto end = [&](int r) { return min(stack.end(row(r)), share.end); };
    if (biased) {
      scores.score(p, mask, [&](int r) { return stack.at(p.mask, row(r)); }, p.mask.column, first, end);
    } else if (first + KEYS > common_end) {
      scores.hide<false>(first, end);
    }
    if (first < common_begin) scores.hide<true>(first, [&](int r) { return stack.begin(row(r)); });
    softmax.add(scores, values.tile, kept);
  }

  // The results take the place of the queries.
  if (share.begin >= share.end) await_copies();
  const int width = p.value_width;
  const float gain = EXTRAS ? dropout.gain() : 1;
#pragma unroll
  for (int r = 0; r < 2 * STRIPS; ++r) softmax.totals[r] = warp_reduce(softmax.totals[r], Sum{}, 4);
#pragma unroll
  for (int r = 0; r < 2 * STRIPS; ++r) {
    const float total = softmax.totals[r], peak = softmax.peaks[r] * softmax.scale;
    if (row(r) >= stack.rows()) continue;
    if (results.logsumexp && left_column() == 0) results.logsumexp[stack.at(p.rows, row(r))] = peak + logf(total);
    if (!results.partials) continue;
    float* partial = results.partials + (stack.at(p.rows, row(r)) * gridDim.y + blockIdx.y) * (width + 2);
#pragma unroll
    for (int i = 0; i < WIDTH / 4; i += 2) {
      const Vector<float, 2> two = {{softmax.sums(r, i) * gain, softmax.sums(r, i + 1) * gain}};
      if (column(i) < width) store_vector(partial + left_column() + column(i), two);
    }
    if (left_column() == 0) store_vector<2>(partial + width, {{peak, total}});
  }
  if (!results.partials) {
    softmax.sums.store(
        queries + strip * STRIDE, stack.rows() - top - strip, width,
        [&](int r) { return softmax.totals[r] == 0 ? 0 : gain / softmax.totals[r]; },
        [&](int at) { return results.out + stack.at(p.rows, top + strip + at) * width; });
  }
  if (EXTRAS) pages.report();
}
