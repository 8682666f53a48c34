// The running totals that RUNNING names, along the middle of a contiguous [outer, length, inner].
//
// A group of threads moves along a line, a few elements each at a time. Where lines are too few to
// fill the GPU, the grid's y axis cuts them into parts, and `part_totals` runs first. That reads the
// input twice, but unlike a scan that looks back it always adds in the same order.

#include "aten/collective.h"

using namespace aten;

enum Running { SUM, PRODUCT, GREATEST, LEAST, LOG_SUM_EXP };

// Integers are unsigned where they must wrap.
using Whole = Conditional<RUNNING == SUM || RUNNING == PRODUCT, uint64_t, int64_t>;
using Total = Conditional<is_floating<T>, OpMath<T>, Whole>;
using Out = Conditional<is_floating<T>, T, int64_t>;

struct Job {
  Divider inner;
  int64_t lines, length;
  // The length of a part, which is a whole number of a group's rounds.
  int64_t part;
  // The base-2 logarithm of the number of threads in a group.
  int64_t sharing;
};

ATEN_INLINE Total identity() {
  if (RUNNING == SUM || RUNNING == PRODUCT) return RUNNING == PRODUCT;
  return RUNNING == LEAST ? highest<Total>() : lowest<Total>();
}

ATEN_INLINE Total combine(Total a, Total b) {
  if (RUNNING == SUM) return a + b;
  if (RUNNING == PRODUCT) return a * b;
  const Total high = Max{}(a, b), low = Min{}(a, b);
  if (RUNNING != LOG_SUM_EXP) return RUNNING == GREATEST ? high : low;
  using Real = Conditional<is_same<T, double>, double, float>;
  // An infinity is as good as itself.
  return high + ::log1p(::exp(Real(low == high ? 0 : low - high)));
}

struct Prefix {
  // Of the group's threads before this one, and of all of them.
  Total before, all;
};

ATEN_INLINE Prefix scan_threads(Total value, int group) {
  __shared__ Total warps[BLOCK / 32];
  if (group == 1) return {identity(), value};
  const int width = group < warp_size() ? group : warp_size(), lane = threadIdx.x & (width - 1);
  for (int distance = 1; distance < width; distance *= 2) {
    const Total earlier = shuffle_up(value, distance, width);
    if (lane >= distance) value = combine(earlier, value);
  }
  const Total previous = shuffle_up(value, 1, width);
  Prefix prefix = {lane ? previous : identity(), shuffle(value, width - 1, width)};
  if (group == width) return prefix;

  const int warp = threadIdx.x / width, count = group / width, first = warp & -count;
  __syncthreads();
  if (lane == 0) warps[warp] = prefix.all;
  __syncthreads();
  prefix.all = identity();
  for (int other = first; other < first + count; ++other) {
    if (other == warp) prefix.before = combine(prefix.all, prefix.before);
    prefix.all = combine(prefix.all, warps[other]);
  }
  return prefix;
}

// A thread's share of one part of one line. Past the last line, it has no elements.
struct Share {
  int group, lane;
  int64_t line, offset, stride, start, end, limit;

  ATEN_INLINE Share(const Job& job, int64_t tile) {
    group = 1 << job.sharing, lane = threadIdx.x & (group - 1);
    line = tile + (threadIdx.x >> job.sharing), stride = job.inner.divisor;
    offset = line + job.inner.div(line) * (job.length - 1) * stride;
    start = blockIdx.y * job.part;
    end = job.length - start < job.part ? job.length : start + job.part;
    limit = line < job.lines ? end : 0;
  }

  template <class V> ATEN_INLINE bool is_vector(const V* address, int64_t position) const {
    return stride == 1 && position + ITEMS <= limit && is_aligned(address, alignof(Vector<V, ITEMS>));
  }

  // The running totals of the items from `position`.
  ATEN_INLINE Array<Total, ITEMS> read(const T* input, int64_t position) const {
    const T* first = input + offset + position * stride;
    Array<Total, ITEMS> items;
    if (is_vector(first, position)) {
      const auto vector = load_vector<ITEMS>(first);
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) items[i] = convert<Total>(vector[i]);
    } else {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        items[i] = position + i < limit ? convert<Total>(first[i * stride]) : identity();
      }
    }
#pragma unroll
    for (int i = 1; i < ITEMS; ++i) items[i] = combine(items[i - 1], items[i]);
    return items;
  }

  ATEN_INLINE void write(Out* out, int64_t position, const Vector<Out, ITEMS>& items) const {
    Out* first = out + offset + position * stride;
    if (is_vector(first, position)) return store_vector(first, items);
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (position + i < limit) first[i * stride] = items[i];
    }
  }
};

#define FOR_EACH_TILE(tile)                                                        \
  for (int64_t tile = int64_t(blockIdx.x) * (BLOCK >> job.sharing); tile < job.lines; \
       tile += int64_t(gridDim.x) * (BLOCK >> job.sharing))

// `totals` is [parts, lines].
extern "C" __global__ void __launch_bounds__(BLOCK, 4)
part_totals(Total* totals, const T* __restrict__ input, Job job) {
  FOR_EACH_TILE(tile) {
    const Share share(job, tile);
    Total total = identity();
    for (int64_t round = share.start; round < share.end; round += share.group * ITEMS) {
      total = combine(total, share.read(input, round + share.lane * ITEMS)[ITEMS - 1]);
    }
    total = scan_threads(total, share.group).all;
    if (share.lane == 0 && share.limit) totals[blockIdx.y * job.lines + share.line] = total;
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK, 4)
scan(Out* __restrict__ out, const Total* totals, const T* __restrict__ input, Job job) {
  FOR_EACH_TILE(tile) {
    const Share share(job, tile);
    Total carry = identity();
    if (blockIdx.y > 0) {
      for (unsigned part = share.lane; part < blockIdx.y && share.limit; part += share.group) {
        carry = combine(carry, totals[part * job.lines + share.line]);
      }
      carry = scan_threads(carry, share.group).all;
    }
    for (int64_t round = share.start; round < share.end; round += share.group * ITEMS) {
      const int64_t position = round + share.lane * ITEMS;
      const Array<Total, ITEMS> items = share.read(input, position);
      const Prefix prefix = scan_threads(items[ITEMS - 1], share.group);
      const Total before = combine(carry, prefix.before);
      Vector<Out, ITEMS> results;
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) results[i] = convert<Out>(combine(before, items[i]));
      share.write(out, position, results);
      carry = combine(carry, prefix.all);
    }
  }
}

// For short lines that lie side by side. A thread goes down LINES of them, so that its loads overlap.
extern "C" __global__ void __launch_bounds__(BLOCK) scan_short(Out* __restrict__ out, const T* __restrict__ input, Job job) {
  const int64_t stride = job.inner.divisor;
  for (int64_t first = int64_t(blockIdx.x) * BLOCK * LINES + threadIdx.x; first < job.lines; first += thread_count() * LINES) {
    int64_t offsets[LINES];
    Total totals[LINES];
#pragma unroll
    for (int i = 0; i < LINES; ++i) {
      // Past the last line, it does its first again.
      const int64_t line = first + i * BLOCK < job.lines ? first + i * BLOCK : first;
      offsets[i] = line + job.inner.div(line) * (job.length - 1) * stride, totals[i] = identity();
    }
#pragma unroll 2
    for (int64_t down = 0; down < job.length * stride; down += stride) {
#pragma unroll
      for (int i = 0; i < LINES; ++i) totals[i] = combine(totals[i], convert<Total>(input[offsets[i] + down]));
#pragma unroll
      for (int i = 0; i < LINES; ++i) out[offsets[i] + down] = convert<Out>(totals[i]);
    }
  }
}
