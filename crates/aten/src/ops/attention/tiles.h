// The two products that the tiled kernels are made of.
#pragma once

#include "aten/tile.h"
#include "dropout.h"
#include "sequence.h"

// Some rows of a matrix: the first, the distance between them, and how many there are.
struct Lines {
  const T* first;
  int64_t stride, count;
};

struct Panels {
  Panel rows, columns;

  // Sets `dots` to the products of a tile of `a` with a tile of `b`, whose rows are `width` long.
  ATEN_INLINE void dot(Acc (&dots)[4][4], Lines a, Lines b, int64_t width) {
#pragma unroll
    for (int i = 0; i < 16; ++i) dots[i / 4][i % 4] = 0;
    for (int64_t at = 0; at < width; at += DEPTH) {
      rows.load(a.first + at, a.stride, 1, a.count, width - at);
      columns.load(b.first + at, b.stride, 1, b.count, width - at);
      multiply_add(dots, rows, columns);
    }
  }

  // Adds `weights` times a tile of `b`, which has `width` columns from its first.
  ATEN_INLINE void add_weighted(Acc (&sums)[4][4], const Acc (&weights)[4][4], Lines b, int64_t width) {
    for (int at = 0; at < TILE && at < b.count; at += DEPTH) {
      if (int(4 * threadIdx.x / DEPTH) == at / DEPTH) {
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          rows.terms[4 * threadIdx.x % DEPTH + i % 4][4 * threadIdx.y + i / 4] = weights[i / 4][i % 4];
        }
      }
      columns.load(b.first + at * b.stride, 1, b.stride, width, b.count - at);
      multiply_add(sums, rows, columns);
    }
  }
};

// Stores this thread's part of a tile at `top` and `left`, in a matrix of `height` by `width`.
template <class Value>
ATEN_INLINE void store_tile(T* matrix, int64_t stride, int64_t top, int64_t left, int64_t height, int64_t width,
    Value value) {
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int64_t row = top + 4 * threadIdx.y + i / 4, column = left + 4 * threadIdx.x + i % 4;
    if (row < height && column < width) matrix[row * stride + column] = value(i / 4, i % 4);
  }
}
