// The radix selection of a row's least elements. See Note [Sorting by digits]. A block has a part of a row.
#include "digits.h"

// The leading digits of the greatest key that is kept, and how many of the keys that start so are kept.
struct Bound {
  uint64_t key, ties;
};

// How many keys are below the bound, and how many equal it.
struct Tally {
  uint32_t below, equal;

  ATEN_INLINE Tally operator+(Tally other) const { return {below + other.below, equal + other.equal}; }
};

// What a pass leaves of a row. It starts as zeros.
struct Round {
  Bound bound;
  uint32_t counts[THREADS];
};

// As in mod.rs.
struct Selection {
  // For each row, one more than there are digits.
  Round* rounds;
  // For each part of each row.
  Tally* tallies;
  // The elements in a part, in whole tiles, and how many of a row are kept. The last `k` of those are
  // the results.
  int64_t span, kept;

  ATEN_INLINE Round& round(int64_t row, int number) const { return rounds[row * (sizeof(T) + 1) + number]; }

  // The bound, once `known` digits have been counted. It is noted for the next kernel.
  ATEN_INLINE Bound narrow(int64_t row, int known) const {
    __shared__ Bound bound;
    if (threadIdx.x == 0) bound = {0, uint64_t(kept)};
    if (known > 0) {
      const Round& last = round(row, known - 1);
      const uint32_t count = last.counts[threadIdx.x], ties = last.bound.ties, before = sum_before(count);
      if (before < ties && ties - before <= count) bound = {last.bound.key << 8 | threadIdx.x, ties - before};
    }
    __syncthreads();
    if (blockIdx.x == 0 && threadIdx.x == 0) round(row, known).bound = bound;
    return bound;
  }

  // Calls `use(tile, keys, start)` for each tile of this block's part.
  template <class Use> ATEN_INLINE void for_each_tile(const Rows& rows, int64_t row, Use use) const {
    const int64_t end = min((blockIdx.x + int64_t(1)) * span, rows.length);
    for (int64_t start = blockIdx.x * span; start < end; start += TILE) {
      const Tile tile(end - start);
      Key keys[EACH];
      tile.load(keys, rows.row(row) + start);
      tile.encode(keys, rows.order);
      use(tile, keys, start);
    }
  }
};

ATEN_INLINE Tally tally(Tile tile, const Key (&keys)[EACH], Key bound) {
  Tally own = {};
  FOR_EACH_OWN(i) own.below += keys[i] < bound, own.equal += tile.has(i) && keys[i] == bound;
  return own;
}

// Counts the next digit of the keys that start with the `known` ones.
extern "C" __global__ void __launch_bounds__(THREADS, 4) count_candidates(Rows rows, Selection selection, int known) {
  __shared__ uint32_t counts[THREADS];
  await_previous_kernel();
  const int64_t row = own_row();
  if (row >= rows.count) return;
  counts[threadIdx.x] = 0;
  const Key leading = selection.narrow(row, known).key;
  selection.for_each_tile(rows, row, [&](Tile tile, const Key (&keys)[EACH], int64_t) {
    FOR_EACH_OWN(i) {
      const Key digits = keys[i] >> 8 * (int(sizeof(T)) - 1 - known);
      if (tile.has(i) && digits >> 8 == leading) atomicAdd(&counts[digits & 255], 1u);
    }
  });
  __syncthreads();
  if (const uint32_t count = counts[threadIdx.x]) atomicAdd(&selection.round(row, known).counts[threadIdx.x], count);
}

extern "C" __global__ void __launch_bounds__(THREADS, 4) count_kept(Rows rows, Selection selection) {
  await_previous_kernel();
  const int64_t row = own_row();
  if (row >= rows.count) return;
  const Key bound = selection.narrow(row, sizeof(T)).key;
  Tally own = {};
  selection.for_each_tile(rows, row, [&](Tile tile, const Key (&keys)[EACH], int64_t) {
    own = own + tally(tile, keys, bound);
  });
  own = block_reduce(own, Sum(), {});
  if (threadIdx.x == 0) selection.tallies[row * gridDim.x + blockIdx.x] = own;
}

// Writes the elements below the bound, and after them the first that equal it, both in the row's order.
extern "C" __global__ void __launch_bounds__(THREADS, 3) write_kept(Rows rows, Selection selection) {
  __shared__ Tally of_warp[MOST_WARPS];
  await_previous_kernel();
  const int64_t row = own_row();
  if (row >= rows.count) return;
  const Bound bound = selection.round(row, sizeof(T)).bound;
  Tally earlier = {};
  for (uint32_t part = threadIdx.x; part < blockIdx.x; part += THREADS) {
    earlier = earlier + selection.tallies[row * gridDim.x + part];
  }
  // The next place for each kind. One before the first result wraps around, past the last.
  const uint32_t skipped = selection.kept - rows.k;
  const Results results = rows.results(row);
  Tally next = block_reduce(earlier, Sum(), {}) + Tally{0 - skipped, uint32_t(rows.k - bound.ties)};

  selection.for_each_tile(rows, row, [&](Tile tile, const Key (&keys)[EACH], int64_t start) {
    const Tally found = warp_reduce(tally(tile, keys, bound.key), Sum());
    __syncthreads();
    if (lane() == 0) of_warp[warp()] = found;
    __syncthreads();
    Tally own = next;
    for (uint32_t other = 0; other < THREADS / uint32_t(warp_size()); ++other) {
      if (other < warp()) own = own + of_warp[other];
      next = next + of_warp[other];
    }
    if (found.below == 0 && found.equal == 0) return;
    FOR_EACH_OWN(i) {
      const bool is_below = keys[i] < Key(bound.key), is_equal = tile.has(i) && keys[i] == Key(bound.key);
      const Lanes below = Lanes(__ballot(is_below)), equal = Lanes(__ballot(is_equal));
      const uint32_t place = (is_below ? own.below : own.equal) + count_lanes((is_below ? below : equal) & earlier_lanes());
      if (is_below || is_equal) results.write(place, keys[i], uint32_t(start) + tile.place(i));
      own = own + Tally{count_lanes(below), count_lanes(equal)};
    }
  });
}
