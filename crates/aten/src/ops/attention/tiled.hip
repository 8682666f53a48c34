// Attention for many queries, of any dtype and width. A block takes 64 queries, and goes through
// the keys 64 at a time. The grid's y splits the columns of wide values.

#include "problem.h"
#include "aten/tile.h"

extern "C" __global__ void __launch_bounds__(256, 8 / sizeof(Acc))
    attend(T* out, const T* query, const T* key, const T* value, const void* mask, Problem p) {
  __shared__ Panel rows, columns;
  const int64_t queries = p.queries.divisor, tiles = (queries + TILE - 1) / TILE;
  const int64_t left = int64_t(blockIdx.y) * TILE;
  for (int64_t task = blockIdx.x; task < p.matrices * tiles; task += gridDim.x) {
    // The last queries see the most keys, so they go first.
    const int64_t matrix = task % p.matrices, top = (tiles - 1 - task / p.matrices) * TILE;
    const int64_t batch = p.heads.div(matrix), head = matrix - batch * p.heads.divisor;
    const T* q = query + p.query.at(batch, head, top);
    const T* keys = key + p.key.at(batch, head);
    const T* values = value + p.value.at(batch, head) + left;
    const int64_t first_row = top + 4 * threadIdx.y, end = p.visible(top + TILE - 1);
    const int64_t mask_rows = p.mask.at(batch, head, first_row);

    Acc sums[4][4] = {}, totals[4] = {}, peaks[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) peaks[i] = -INFINITY;
    for (int64_t first = 0; first < end; first += TILE) {
      Acc scores[4][4] = {};
      for (int64_t at = 0; at < p.width; at += DEPTH) {
        rows.load(q + at, p.query.row, 1, queries - top, p.width - at);
        columns.load(keys + first * p.key.row + at, p.key.row, 1, end - first, p.width - at);
        multiply_add(scores, rows, columns);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int64_t visible = first_row + i < queries ? p.visible(first_row + i) : 0;
        Acc peak = peaks[i], biases[4];
        p.biases(biases, mask, mask_rows + i * p.mask.row, visible,
                 [&](int j) { return first + 4 * threadIdx.x + j; });
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          scores[i][j] = p.score(scores[i][j], biases[j]);
          peak = fmax(peak, scores[i][j]);
        }
        peak = warp_reduce(peak, Greater{}, 16);
        const Acc base = softmax_base(peak), decay = exp(peaks[i] - base);
        peaks[i] = peak;
        totals[i] *= decay;
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          scores[i][j] = exp(scores[i][j] - base);
          totals[i] += scores[i][j];
          sums[i][j] *= decay;
        }
      }
      for (int at = 0; at < TILE && first + at < end; at += DEPTH) {
        if (int(4 * threadIdx.x / DEPTH) == at / DEPTH) {
#pragma unroll
          for (int i = 0; i < 16; ++i) {
            const int term = 4 * threadIdx.x % DEPTH + i % 4;
            rows.terms[term][4 * threadIdx.y + i / 4] = scores[i / 4][i % 4];
          }
        }
        const T* from = values + (first + at) * p.value.row;
        columns.load(from, 1, p.value.row, p.value_width - left, end - first - at);
        multiply_add(sums, rows, columns);
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Acc total = warp_reduce(totals[i], Sum{}, 16);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int64_t row = first_row + i, column = left + 4 * threadIdx.x + j;
        if (row >= queries || column >= p.value_width) continue;
        out[(matrix * queries + row) * p.value_width + column] = weighted_mean(sums[i][j], total);
      }
    }
  }
}
