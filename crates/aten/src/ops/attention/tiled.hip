// Attention for many queries, of any dtype and width. A block takes 64 queries, and goes through
// the keys 64 at a time. The grid's y splits the columns of wide values.

#include "tiles.h"

extern "C" __global__ void __launch_bounds__(256, 8 / sizeof(Acc))
    attend(INPUTS, Results results, Dropout dropout) {
  __shared__ Panels panels;
  const int64_t tiles = (p.queries.divisor + TILE - 1) / TILE;
  const int64_t left = int64_t(blockIdx.y) * TILE;
  for (int64_t task = blockIdx.x; task < p.matrices * tiles; task += gridDim.x) {
    // The last queries see the most keys, so they go first.
    const int64_t matrix = task % p.matrices, top = (tiles - 1 - task / p.matrices) * TILE;
    const int64_t batch = p.heads.div(matrix), head = matrix - batch * p.heads.divisor;
    const Sequence<int64_t> s(p, batch);
    if (top >= s.queries) continue;
    const T* q = query + s.query_at(p.query, head, top);
    const T* keys = key + s.key_at(p.key, head);
    const T* values = value + s.key_at(p.value, head) + left;
    const Band<int64_t> band = s.keys_seen();
    const int64_t queries = s.queries, first_row = top + 4 * threadIdx.y, end = band.end(top + TILE - 1);
    const int64_t mask_rows = p.mask.at(batch, head, first_row);

    Acc sums[4][4] = {}, totals[4] = {}, peaks[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) peaks[i] = -INFINITY;
    for (int64_t first = band.begin(top); first < end; first += TILE) {
      Acc scores[4][4];
      panels.dot(scores, {q, p.query.row, queries - top}, {keys + first * p.key.row, p.key.row, end - first}, p.width);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int64_t visible = first_row + i < queries ? band.end(first_row + i) : 0;
        Acc peak = peaks[i], biases[4];
        p.biases(biases, mask, mask_rows + i * p.mask.row, p.mask.column, band.begin(first_row + i), visible,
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
          scores[i][j] *= dropout.factor(s.weight_at(head, first_row + i, first + 4 * threadIdx.x + j));
        }
      }
      panels.add_weighted(sums, scores, {values + first * p.value.row, p.value.row, end - first}, p.value_width - left);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      totals[i] = warp_reduce(totals[i], Sum{}, 16);
      if (!results.logsumexp || left > 0 || threadIdx.x > 0 || first_row + i >= queries) continue;
      results.logsumexp[s.query_at(p.rows, head, first_row + i)] = peaks[i] + log(totals[i]);
    }
    T* const out = results.out + s.query_at(p.rows, head) * p.value_width;
    store_tile(out, p.rows.row * p.value_width, top, left, queries, p.value_width,
               [&](int i, int j) { return weighted_mean(sums[i][j], totals[i]); });
  }
  if (blockIdx.x == 0) report_wrong_runs(p);
}

// Notes where a reservation starts, for the kernels of both passes.
extern "C" __global__ void note_start(philox::Start* start, philox::Reservation reserved) { *start = reserved.start(); }

// The factor of every weight.
extern "C" __global__ void dropout_factors(T* out, int64_t count, Dropout dropout) {
  for (int64_t at = thread_index(); at < count; at += thread_count()) out[at] = T(dropout.factor(at));
}
