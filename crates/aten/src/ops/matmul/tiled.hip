// c = alpha * a @ b + beta * c for any strides, where no BLAS will do it.

#include "aten/tile.h"

struct Strides {
  int64_t batch, row, column;
};

extern "C" __global__ void __launch_bounds__(256, 2)
    multiply(T* c, const T* a, Strides of_a, const T* b, Strides of_b, int64_t batches, int64_t m,
             int64_t n, int64_t k, Acc alpha, Acc beta) {
  __shared__ Panel rows, columns;
  const int64_t down = (m + TILE - 1) / TILE, across = (n + TILE - 1) / TILE;
  for (int64_t tile = blockIdx.x; tile < batches * down * across; tile += gridDim.x) {
    const int64_t batch = tile / across / down;
    const int64_t top = tile / across % down * TILE, left = tile % across * TILE;
    const T* from_a = a + batch * of_a.batch + top * of_a.row;
    const T* from_b = b + batch * of_b.batch + left * of_b.column;
    Acc sums[4][4] = {};
    for (int64_t term = 0; term < k; term += DEPTH) {
      rows.load(from_a + term * of_a.column, of_a.row, of_a.column, m - top, k - term);
      columns.load(from_b + term * of_b.row, of_b.column, of_b.row, n - left, k - term);
      multiply_add(sums, rows, columns);
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const int64_t row = top + 4 * threadIdx.y + i / 4, column = left + 4 * threadIdx.x + i % 4;
      if (row >= m || column >= n) continue;
      T& out = c[(batch * m + row) * n + column];
      const Acc product = alpha * sums[i / 4][i % 4];
      out = T(beta == 0 ? product : product + beta * Acc(out));
    }
  }
}
