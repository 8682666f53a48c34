// From a position in a loop nest to the offsets of strided operands. `offsets.rs` fills these in.
#pragma once

#include "aten/vector.h"

namespace aten {

// Divides by multiplying. The dividend is not negative; a 32-bit one is below 2^31, and so is its
// divisor.
struct Divider {
  int64_t divisor;
  uint64_t magic;
  uint32_t narrow_magic, shift;

  template <class Index> ATEN_INLINE Index div(Index n) const {
    if constexpr (sizeof(Index) == 8) return (__umul64hi(n, magic) + uint64_t(n)) >> shift;
    else return (__umulhi(n, narrow_magic) + uint32_t(n)) >> shift;
  }
  template <class Index> ATEN_INLINE Index mod(Index n) const { return n - div(n) * Index(divisor); }
};

template <int N> struct Offsets {
  int rank;
  // Whether every position and offset is below 2^31.
  int narrow;
  // Innermost first.
  struct Axis {
    Divider size;
    int64_t steps[N];
  } axes[ATEN_MAX_AXES];

  ATEN_INLINE Array<int64_t, N> at(int64_t position) const {
    return narrow ? locate<uint32_t>(position) : locate<uint64_t>(position);
  }

  // `at`, for a caller that knows them to be narrow.
  ATEN_INLINE Array<int64_t, N> near(uint32_t position) const { return locate(position); }

  // The index along the innermost axis.
  ATEN_INLINE int64_t column(int64_t position) const {
    return narrow ? axes[0].size.mod(uint32_t(position)) : axes[0].size.mod(position);
  }

  // The index along the next one.
  ATEN_INLINE int64_t row(int64_t position) const {
    return narrow ? axes[1].size.mod(axes[0].size.div(uint32_t(position))) : axes[1].size.mod(axes[0].size.div(position));
  }

 private:
  template <class Index> ATEN_INLINE Array<int64_t, N> locate(Index position) const {
    Index sums[N] = {};
    const auto take = [&](const Axis& axis) {
      const Index rest = axis.size.div(position), index = position - rest * Index(axis.size.divisor);
#pragma unroll
      for (int i = 0; i < N; ++i) sums[i] += index * Index(axis.steps[i]);
      position = rest;
    };
    // An axis whose number is a constant needs no instructions to load it.
    constexpr int UNROLLED = sizeof(Index) == 4 ? 2 : 0;
#pragma unroll
    for (int axis = 0; axis < UNROLLED; ++axis) {
      if (axis < rank - 1) take(axes[axis]);
    }
#pragma unroll 1
    for (int axis = UNROLLED; axis < rank - 1; ++axis) take(axes[axis]);
    Array<int64_t, N> offsets;
#pragma unroll
    for (int i = 0; i < N; ++i) offsets[i] = Index(sums[i] + position * Index(axes[rank - 1].steps[i]));
    return offsets;
  }
};

}  // namespace aten
