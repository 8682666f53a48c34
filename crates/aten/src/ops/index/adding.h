// Adding terms through indices that may repeat.
//
// Note [Adding to few places]
//
// Atomic additions to one address take turns, and real indices are skewed: a few tokens or bins get
// most of the terms. So a block adds up what it has for one place before it goes to device memory.
// Whole rows are grouped by their place, and summed in registers. Single terms go through a small table
// in shared memory, whose slots fall to the first place that asks, and so mostly to the frequent ones.
#pragma once

#include "selection.h"

// Leaves registers for RESIDENT blocks on a multiprocessor. AMD's have shared memory for fewer.
#ifdef __CUDA_ARCH__
#define ADDING_BOUNDS __launch_bounds__(BLOCK, RESIDENT)
#else
#define ADDING_BOUNDS __launch_bounds__(BLOCK)
#endif

// Both functions add `factor` times each term to `sums[place_of(ends)]`.
template <class Sum> struct Adding {
  Sum* sums;
  Sum factor;

  // Minus zero changes no float that it is added to.
  static ATEN_INLINE Sum nothing() { return -Sum(0); }

  template <class Word> ATEN_INLINE Sum term(Word value) const { return factor * convert<Sum>(value); }

  // In a kernel that can report a fault, NVRTC's `atomicAdd` has the old value sent back, though it is unused.
  static ATEN_INLINE void add_global(Sum* sum, Sum value) {
#if __CUDA_ARCH__ >= 600
    const size_t at = __cvta_generic_to_global(sum);
    if constexpr (is_same<Sum, float>) asm volatile("red.global.add.f32 [%0], %1;" ::"l"(at), "f"(value));
    else if constexpr (is_same<Sum, double>) asm volatile("red.global.add.f64 [%0], %1;" ::"l"(at), "d"(value));
    else if constexpr (sizeof(Sum) == 4) asm volatile("red.global.add.u32 [%0], %1;" ::"l"(at), "r"(value));
    else asm volatile("red.global.add.u64 [%0], %1;" ::"l"(at), "l"(value));
#else
    atomicAdd(sum, value);
#endif
  }

  // NVIDIA's shared memory adds integers of 32 bits by itself, and anything else in a loop.
  static ATEN_INLINE void add_shared(Sum* sum, Sum value) {
    if constexpr (is_same<Sum, unsigned long long>) {
      uint32_t* const halves = reinterpret_cast<uint32_t*>(sum);
      const uint32_t low = value, carry = atomicAdd(halves, low) > ~low, high = uint32_t(value >> 32) + carry;
      if (high != 0) atomicAdd(halves + 1, high);
    } else {
      atomicAdd(sum, value);
    }
  }

  // The walk is over the elements.
  template <class Place>
  ATEN_INLINE void terms(char* plain, char* indexed, int64_t count, c10::Fault* fault, const Lookups& lookups,
                         const Offsets<3>& offsets, Place place_of) const {
    constexpr unsigned long long unclaimed = ~0ull;
    __shared__ unsigned long long places[SLOTS];
    __shared__ Sum partial[SLOTS];
    const bool has_table = count >= MANY_TERMS;
    if (has_table) {
      for (int slot = threadIdx.x; slot < SLOTS; slot += BLOCK) places[slot] = unclaimed, partial[slot] = nothing();
      __syncthreads();
    }
    for_each_word<T>(
        plain, indexed, count, fault, lookups, offsets, [](Ends<T> ends) { return *ends.plain; },
        [&](Ends<T> ends, T value, bool valid) {
          if (!valid) return;
          const unsigned long long place = place_of(ends);
          if (has_table) {
            // Neighbours never share a slot, and places a power of two apart seldom do.
            const uint32_t slot = (uint32_t(place) + __umulhi(uint32_t(place / SLOTS) * uint32_t(SPREAD >> 32), SLOTS)) % SLOTS;
            unsigned long long owner = places[slot];
            if (owner == unclaimed) owner = atomicCAS(places + slot, unclaimed, place);
            if (owner == unclaimed || owner == place) return add_shared(partial + slot, term(value));
          }
          add_global(sums + place, term(value));
        });
    if (!has_table) return;
    __syncthreads();
    for (int slot = threadIdx.x; slot < SLOTS; slot += BLOCK) {
      if (places[slot] != unclaimed) add_global(sums + places[slot], partial[slot]);
    }
  }

  // The walk is over rows of `width` elements. A block takes some columns of a `batch` of them, and each
  // TEAM of its threads takes a share of those rows.
  template <class Place>
  ATEN_INLINE void rows(char* plain, char* indexed, int64_t count, c10::Fault* fault, const Lookups& lookups,
                        const Offsets<3>& offsets, int64_t width, int batch, Place place_of) const {
    constexpr int MOST = BLOCK * UNROLL, TEAMS = BLOCK / TEAM, COLUMNS = SLAB / TEAM;
    __shared__ int64_t sources[MOST], places[MOST];
    __shared__ uint32_t buckets[MOST], total;
    await_previous_kernel();
    const int64_t slabs = (width + SLAB - 1) / SLAB, tasks = (count + batch - 1) / batch * slabs;
    for (int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
      Array<int64_t, 3> at[UNROLL] = {};
      bool valid[UNROLL];
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) {
        const int own = u * BLOCK + threadIdx.x;
        valid[u] = own < batch && task / slabs * batch + own < count;
        if (valid[u]) at[u] = offsets.at(task / slabs * batch + own);
        buckets[own] = 0;
      }
      look_up(at, valid, lookups, fault);
      __syncthreads();

      // A counting sort by a hash of the place. A bucket has its count, and then its start.
      uint32_t bucket[UNROLL], turn[UNROLL];
      if (threadIdx.x == 0) total = 0;
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) {
        bucket[u] = __umul64hi(at[u][1] * uint64_t(SPREAD), MOST);
        turn[u] = valid[u] ? atomicAdd(buckets + bucket[u], 1u) : 1;
      }
      __syncthreads();
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) {
        if (turn[u] == 0) buckets[bucket[u]] = atomicAdd(&total, buckets[bucket[u]]);
      }
      __syncthreads();
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) {
        if (!valid[u]) continue;
        sources[buckets[bucket[u]] + turn[u]] = at[u][0];
        places[buckets[bucket[u]] + turn[u]] = place_of(Ends<T>{nullptr, reinterpret_cast<T*>(indexed + at[u][1]), 0});
      }
      __syncthreads();

      const int share = (total + TEAMS - 1) / TEAMS, begin = threadIdx.x / TEAM * share, end = min(begin + share, int(total));
      const int64_t column = task % slabs * SLAB + threadIdx.x % TEAM;
      const int reach = min(width - column, int64_t(SLAB));
      Sum own[COLUMNS];
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) own[c] = nothing();
      for (int row = begin; row < end; row += UNROLL) {
        T values[UNROLL][COLUMNS] = {};
#pragma unroll
        for (int u = 0; u < UNROLL; ++u) {
          const T* const from = reinterpret_cast<const T*>(plain + sources[min(row + u, end - 1)]) + column;
#pragma unroll
          for (int c = 0; c < COLUMNS; ++c) {
            if (c * TEAM < reach) values[u][c] = from[c * TEAM];
          }
        }
#pragma unroll
        for (int u = 0; u < UNROLL; ++u) {
          if (row + u >= end) break;
          const int64_t place = places[row + u];
#pragma unroll
          for (int c = 0; c < COLUMNS; ++c) own[c] += term(values[u][c]);
          if (row + u + 1 < end && places[row + u + 1] == place) continue;
#pragma unroll
          for (int c = 0; c < COLUMNS; ++c) {
            if (c * TEAM < reach) add_global(sums + place + column + c * TEAM, own[c]);
            own[c] = nothing();
          }
        }
      }
    }
  }
};
