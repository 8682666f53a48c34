// What the radix sort and the radix selection share. A digit is a byte of a key, and a block has a
// thread for each of its values. See Note [Sorting by digits].
#pragma once

#include "rows.h"

static_assert(THREADS == 256, "a thread stands for a digit");
constexpr int EACH = TILE / THREADS, MOST_WARPS = THREADS / 32;

#define FOR_EACH_OWN(i) _Pragma("unroll") for (int i = 0; i < EACH; ++i)

ATEN_INLINE uint32_t digit_of(Key key, int pass) { return uint32_t(key >> 8 * pass) & 255; }

// A bit for each lane of a warp.
#ifdef __CUDA_ARCH__
using Lanes = uint32_t;
ATEN_INLINE uint32_t count_lanes(Lanes lanes) { return __popc(lanes); }
#else
using Lanes = unsigned long long;
ATEN_INLINE uint32_t count_lanes(Lanes lanes) { return __popcll(lanes); }
#endif

ATEN_INLINE uint32_t lane() { return threadIdx.x % warp_size(); }
ATEN_INLINE uint32_t warp() { return threadIdx.x / warp_size(); }
ATEN_INLINE Lanes earlier_lanes() { return (Lanes(1) << lane()) - 1; }

// The grid's x goes along a row, and its y and z go over the rows, and perhaps past them.
ATEN_INLINE int64_t own_row() { return int64_t(blockIdx.z) * gridDim.y + blockIdx.y; }

// Up to TILE neighbouring elements, in registers. Each warp has a stretch of them, a lane apart.
struct Tile {
  // How many places each thread has, this thread's first, and how far from that the elements reach.
  int each, first, reach;

  // The first of the elements that are `left`.
  ATEN_INLINE explicit Tile(int64_t left, int each = EACH)
      : each(each),
        first(warp() * warp_size() * each + lane()),
        reach(min(int(min(left, int64_t(TILE))) - first, each * warp_size())) {}

  ATEN_INLINE uint32_t place(int i) const { return first + i * warp_size(); }
  ATEN_INLINE bool has(int i) const { return i * warp_size() < reach; }

  // Reads keys. The places past the end get the greatest.
  ATEN_INLINE void load(Key (&keys)[EACH], const T* from) const {
    from += first;
    FOR_EACH_OWN(i) keys[i] = has(i) ? bits_of(from[i * warp_size()]) : GREATEST;
  }

  // Turns elements that were read as if they were keys into theirs.
  ATEN_INLINE void encode(Key (&keys)[EACH], Order order) const {
    FOR_EACH_OWN(i) keys[i] = order.key(T(keys[i])) | (has(i) ? 0 : GREATEST);
  }
};

// The sum of the values of the block's earlier threads.
ATEN_INLINE uint32_t sum_before(uint32_t value) {
  __shared__ uint32_t of_warp[MOST_WARPS];
  uint32_t sum = value;
#pragma unroll
  for (int distance = 1; distance < warp_size(); distance *= 2) {
    const uint32_t other = shuffle_up(sum, distance);
    if (int(lane()) >= distance) sum += other;
  }
  __syncthreads();
  if (int(lane()) == warp_size() - 1) of_warp[warp()] = sum;
  __syncthreads();
#pragma unroll
  for (uint32_t other = 0; other < MOST_WARPS - 1; ++other) sum += other < warp() ? of_warp[other] : 0;
  return sum - value;
}
