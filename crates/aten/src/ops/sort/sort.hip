// sort and topk of contiguous rows, whose elements are read as integers of their width. See
// Note [Sorting by keys]. Each kernel is one pass: the first pass makes entries from the input, and
// the last one writes values and indices. The clamps are for entries that no pass made: see
// Note [Kernels trust no contents].

#include "aten/common.h"

using namespace aten;

using Key = Conditional<sizeof(T) == 8, uint64_t, uint32_t>;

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

// `Order` in mod.rs.
struct Order {
  uint64_t sign, infinity, flip;

  ATEN_INLINE Key key(T element) const {
    const Key bits = Key(element) & ~Key(0) >> 8 * (sizeof(Key) - sizeof(T));
    const Key high = sign, magnitude = bits & ~high;
    const Key ascending = infinity == 0               ? bits ^ high
                          : magnitude > Key(infinity) ? ~Key(0)
                          : bits & high               ? high - magnitude
                                                      : high + magnitude;
    return ascending ^ Key(flip);
  }
};

struct Pass {
  // The rows have `length` elements, of which `k` are wanted.
  int64_t rows, length, k;
  // How many entries of each row the pass reads and writes.
  int64_t read, written;
  // The length of the sorted runs that `sort_runs` makes, or that `merge_runs` is given.
  int64_t run;
  Order order;
};

struct Buffers {
  T* values;
  int64_t* indices;
  // Null in the last pass.
  Entry* to;
  const T* input;
  // Null in the first pass.
  const Entry* from;

  ATEN_INLINE Entry read(const Pass& pass, int64_t row, int64_t at) const {
    if (from) return from[row * pass.read + at];
    return {Key(at), pass.order.key(input[row * pass.length + at])};
  }

  ATEN_INLINE void write(const Pass& pass, int64_t row, int64_t at, Entry entry) const {
    if (to) {
      to[row * pass.written + at] = entry;
    } else if (at < pass.k) {
      values[row * pass.k + at] = input[row * pass.length + min(entry.index, Key(pass.length - 1))];
      indices[row * pass.k + at] = entry.index;
    }
  }
};

#define PASS(name)                                                                           \
  extern "C" __global__ void __launch_bounds__(THREADS)                                      \
      name(T* values, int64_t* indices, Entry* to, const T* input, const Entry* from, Pass pass)

// A bitonic sort of each run, whose length is a power of two. Short rows share a tile.
PASS(sort_runs) {
  __shared__ Entry tile[TILE];
  await_previous_kernel();
  const Buffers buffers = {values, indices, to, input, from};
  const int run = pass.run, shift = 31 - __clz(run);
  const int64_t per_row = (pass.read + run - 1) >> shift, slots = pass.rows * per_row * run;
  const int64_t stride = int64_t(gridDim.x) * TILE;
  for (int64_t first = int64_t(blockIdx.x) * TILE; first < slots; first += stride) {
    const int used = slots - first < TILE ? slots - first : TILE;
    // Rows of several runs have one run to a tile.
    const int64_t first_row = (first >> shift) / per_row, start = (first >> shift) % per_row * run;
    for (int i = threadIdx.x; i < used; i += THREADS) {
      const int64_t row = first_row + (i >> shift), at = start + (i & (run - 1));
      tile[i] = at < pass.read ? buffers.read(pass, row, at) : Entry::padding();
    }
    for (int size = 2; size <= run; size *= 2) {
      for (int step = size / 2; step > 0; step /= 2) {
        __syncthreads();
        for (int i = threadIdx.x; i < used / 2; i += THREADS) {
          // The first step meets the second half backwards, so every exchange is ascending.
          const int low = 2 * i - (i & (step - 1));
          const int high = low ^ (2 * step == size ? size - 1 : step);
          const Entry a = tile[low], b = tile[high];
          if (b < a) tile[low] = b, tile[high] = a;
        }
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < used; i += THREADS) {
      const int64_t row = first_row + (i >> shift), at = start + (i & (run - 1));
      if (at < pass.read) buffers.write(pass, row, at, tile[i]);
    }
  }
}

// How many of the first `count` entries of the merge of `a` and `b` come from `a`.
template <class Int>
ATEN_INLINE Int split(const Entry* a, Int a_length, const Entry* b, Int b_length, Int count) {
  Int low = count > b_length ? count - b_length : 0, high = count < a_length ? count : a_length;
  while (low < high) {
    const Int middle = (low + high) / 2;
    if (a[middle] < b[count - 1 - middle]) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Merges each pair of runs. A block makes MERGED entries of the result.
PASS(merge_runs) {
  constexpr int EACH = MERGED / THREADS;
  __shared__ Entry parts[MERGED], merged[MERGED];
  __shared__ int64_t cuts[2];
  await_previous_kernel();
  const Buffers buffers = {values, indices, to, input, from};
  const int64_t per_row = (pass.written + MERGED - 1) / MERGED;
  for (int64_t task = blockIdx.x; task < pass.rows * per_row; task += gridDim.x) {
    const int64_t row = task / per_row, start = task % per_row * MERGED;
    const int64_t pair = start & -(2 * pass.run), done = start - pair, rest = pass.read - pair;
    const int64_t a_length = min(pass.run, rest), b_length = min(pass.run, rest - a_length);
    const Entry *a = from + row * pass.read + pair, *b = a + a_length;
    const int count = min(int64_t(MERGED), pass.read - start);
    if (threadIdx.x < 2) {
      cuts[threadIdx.x] = split(a, a_length, b, b_length, done + threadIdx.x * count);
    }
    __syncthreads();

    const int of_a = max(int64_t(0), min(cuts[1] - cuts[0], int64_t(count)));
    for (int i = threadIdx.x; i < count; i += THREADS) {
      parts[i] = i < of_a ? a[cuts[0] + i] : b[done - cuts[0] + i - of_a];
    }
    __syncthreads();

    const int first = min(int(threadIdx.x) * EACH, count);
    int i = split(parts, of_a, parts + of_a, count - of_a, first), j = of_a + first - i;
    for (int at = first; at < min(first + EACH, count); ++at) {
      merged[at] = parts[j == count || (i < of_a && parts[i] < parts[j]) ? i++ : j++];
    }
    __syncthreads();
    for (int at = threadIdx.x; at < count; at += THREADS) {
      buffers.write(pass, row, start + at, merged[at]);
    }
  }
}

ATEN_INLINE int count_less(const Entry* entries, int count, Entry entry) {
  int less = 0;
#pragma unroll 16
  for (int i = 0; i < count; ++i) less += entries[i] < entry;
  return less;
}

// Keeps the k least entries of each tile, in order, for a k up to MOST_SELECTED.
//
// Each thread finds the least of its own entries. The k-th of those bounds the answer, and only k
// threads have any entry within it. So few are left, seldom many more than k, that each can find
// its place by counting.
PASS(select_least) {
  constexpr int EACH = TILE / THREADS, ROOM = MOST_SELECTED * EACH;
  __shared__ Entry least[THREADS], candidates[ROOM], bound;
  __shared__ int count;
  await_previous_kernel();
  const Buffers buffers = {values, indices, to, input, from};
  const int64_t per_row = (pass.read + TILE - 1) / TILE;
  for (int64_t task = blockIdx.x; task < pass.rows * per_row; task += gridDim.x) {
    const int64_t row = task / per_row, tile = task % per_row;
    Entry own[EACH], best = Entry::padding();
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
      // Past the end, the last entry is read again, so that no load waits behind a branch.
      own[i] = buffers.read(pass, row, min(tile * TILE + i * THREADS + threadIdx.x, pass.read - 1));
    }
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
      if (tile * TILE + i * THREADS + threadIdx.x >= pass.read) own[i] = Entry::padding();
      if (own[i] < best) best = own[i];
    }
    least[threadIdx.x] = best;
    if (threadIdx.x == 0) bound = Entry::padding(), count = 0;
    __syncthreads();
    if (best < Entry::padding() && count_less(least, THREADS, best) == pass.k - 1) bound = best;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
      if (own[i] < Entry::padding() && !(bound < own[i])) candidates[atomicAdd(&count, 1) % ROOM] = own[i];
    }
    __syncthreads();
    const int found = min(count, ROOM);
    for (int i = threadIdx.x; i < found; i += THREADS) {
      const int place = count_less(candidates, found, candidates[i]);
      if (place < pass.k) buffers.write(pass, row, tile * pass.k + place, candidates[i]);
    }
    __syncthreads();
  }
}
