// The product of two matrices, a 64 x 64 tile at a time, for a block of 16 x 16 threads. The thread
// at (x, y) has the four rows from 4y and the four columns from 4x.
#pragma once

#include "aten/group.h"

static_assert(TILE == 64, "the loops are written for 16 x 16 threads");
constexpr int DEPTH = 16;

// DEPTH terms of each of a tile's rows, or of each of its columns, in shared memory.
struct alignas(32) Panel {
  Acc terms[DEPTH][TILE + 4];

  // Reads `lines` rows or columns of `depth` terms, and pads them with zeros.
  ATEN_INLINE void load(const T* first, int64_t line_stride, int64_t term_stride, int64_t lines,
                        int64_t depth) {
    const bool along_terms = term_stride < line_stride;
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      const int at = step * 256 + thread_rank();
      const int line = along_terms ? at / DEPTH : at % TILE;
      const int term = along_terms ? at % DEPTH : at / TILE;
      const bool inside = line < lines && term < depth;
      terms[term][line] = inside ? Acc(first[line * line_stride + term * term_stride]) : Acc(0);
    }
  }
};

// Waits for both panels, adds their product to `sums`, and waits until they may be loaded again.
ATEN_INLINE void multiply_add(Acc (&sums)[4][4], const Panel& rows, const Panel& columns) {
  __syncthreads();
#pragma unroll
  for (int term = 0; term < DEPTH; ++term) {
    const Acc* a = &rows.terms[term][4 * threadIdx.y];
    const Acc* b = &columns.terms[term][4 * threadIdx.x];
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += a[i / 4] * b[i % 4];
  }
  __syncthreads();
}
