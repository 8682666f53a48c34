// The few least elements of each row, in passes. The first makes entries from the input, and the last
// writes the results.
#include "rows.h"

struct alignas(2 * sizeof(Key)) Entry {
  Key index, key;

  // Greater than every real entry.
  static ATEN_INLINE Entry padding() { return {~Key(0), ~Key(0)}; }

  ATEN_INLINE bool operator<(Entry other) const {
    if constexpr (sizeof(Key) == 4) {
      return (uint64_t(key) << 32 | index) < (uint64_t(other.key) << 32 | other.index);
    } else {
      return key < other.key || (key == other.key && index < other.index);
    }
  }
};

ATEN_INLINE int count_less(const Entry* entries, int count, Entry entry) {
  int less = 0;
#pragma unroll 16
  for (int i = 0; i < count; ++i) less += entries[i] < entry;
  return less;
}

// Keeps the k least entries of each tile, in order, for a k up to FEW. It reads `read` entries of
// each row and writes `written`. `from` is null in the first pass, and `to` in the last.
//
// Each thread finds the least of its own entries. The k-th of those bounds the answer, and only k
// threads have any entry within it. So few are left, seldom many more than k, that each can find
// its place by counting.
extern "C" __global__ void __launch_bounds__(THREADS)
    select_least(Rows rows, Entry* to, int64_t written, const Entry* from, int64_t read) {
  constexpr int EACH = TILE / THREADS, ROOM = FEW * EACH;
  __shared__ Entry least[THREADS], candidates[ROOM], bound;
  __shared__ int count;
  await_previous_kernel();
  const int64_t per_row = (read + TILE - 1) / TILE;
  for (int64_t task = blockIdx.x; task < rows.count * per_row; task += gridDim.x) {
    const int64_t row = task / per_row, tile = task % per_row;
    Entry own[EACH], best = Entry::padding();
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
      // Past the end, the last entry is read again, so that no load waits behind a branch.
      const int64_t at = min(tile * TILE + i * THREADS + threadIdx.x, read - 1);
      own[i] = from ? from[row * read + at] : Entry{Key(at), rows.order.key(rows.row(row)[at])};
    }
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
      if (tile * TILE + i * THREADS + threadIdx.x >= read) own[i] = Entry::padding();
      if (own[i] < best) best = own[i];
    }
    least[threadIdx.x] = best;
    if (threadIdx.x == 0) bound = Entry::padding(), count = 0;
    __syncthreads();
    if (best < Entry::padding() && count_less(least, THREADS, best) == rows.k - 1) bound = best;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
      if (own[i] < Entry::padding() && !(bound < own[i])) candidates[atomicAdd(&count, 1) % ROOM] = own[i];
    }
    __syncthreads();
    const int found = min(count, ROOM);
    for (int i = threadIdx.x; i < found; i += THREADS) {
      const Entry entry = candidates[i];
      const int place = count_less(candidates, found, entry);
      if (!to) rows.results(row).write(place, entry.key, entry.index);
      else if (place < rows.k && tile * rows.k + place < written) to[row * written + tile * rows.k + place] = entry;
    }
    __syncthreads();
  }
}
