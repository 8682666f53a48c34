// Attention's backward pass for any dtype and width. The grid's y splits the columns of the results.

#include "backward.h"
#include "tiles.h"

extern "C" __global__ void __launch_bounds__(256) of_queries(INPUTS, Backward b, Dropout dropout) {
  __shared__ Panels panels;
  const int64_t tiles = (p.queries.divisor + TILE - 1) / TILE, left = int64_t(blockIdx.y) * TILE;
  for (int64_t task = blockIdx.x; task < p.matrices * tiles; task += gridDim.x) {
    const int64_t matrix = task % p.matrices, top = (tiles - 1 - task / p.matrices) * TILE;
    const int64_t batch = p.heads.div(matrix), head = matrix - batch * p.heads.divisor;
    const Sequence<int64_t> s(p, batch);
    if (top >= s.queries) continue;
    const Lines q = {query + s.query_at(p.query, head, top), p.query.row, s.queries - top};
    const Lines g = {b.grad.first + s.query_at(b.grad.layout, head, top), b.grad.layout.row, s.queries - top};
    const Band<int64_t> band = s.keys_seen();
    const int64_t begin = band.begin(top), end = band.end(top + TILE - 1);
    const auto row = [&](int i) { return top + 4 * threadIdx.y + i; };

    Acc sums[4][4] = {}, bases[4] = {}, along[4] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (row(i) < s.queries) {
        const T* result = b.result.first + s.query_at(b.result.layout, head, row(i));
        for (int64_t at = threadIdx.x; at < p.value_width; at += 16) {
          along[i] += Acc(g.first[(row(i) - top) * g.stride + at]) * Acc(result[at]);
        }
        bases[i] = softmax_base(b.logsumexp[s.query_at(p.rows, head, row(i))]);
      }
      along[i] = warp_reduce(along[i], Sum{}, 16);
    }
    for (int64_t first = begin; first < end; first += TILE) {
      const Lines k = {key + s.key_at(p.key, head, first), p.key.row, end - first};
      Acc weights[4][4], slopes[4][4];
      panels.dot(weights, q, k, p.width);
      panels.dot(slopes, g, {value + s.key_at(p.value, head, first), p.value.row, end - first}, p.value_width);
      const auto column = [&](int j) { return first + 4 * threadIdx.x + j; };
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        Acc biases[4], total = 0, sum = 0;
        const int64_t visible = row(i) < s.queries ? band.end(row(i)) : 0;
        p.biases(biases, mask, p.mask.at(batch, head, row(i)), p.mask.column, band.begin(row(i)), visible, column);
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          weights[i][j] = exp(p.score(weights[i][j], biases[j]) - bases[i]);
          slopes[i][j] *= dropout.factor(s.weight_at(head, row(i), column(j)));
          total += weights[i][j], sum += weights[i][j] * slopes[i][j];
        }
        if (end <= begin + TILE) along[i] = mean_of(warp_reduce(sum, Sum{}, 16), warp_reduce(total, Sum{}, 16));
#pragma unroll
        for (int j = 0; j < 4; ++j) slopes[i][j] = weights[i][j] * (slopes[i][j] - along[i]);
      }
      panels.add_weighted(sums, slopes, {k.first + left, k.stride, k.count}, p.width - left);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (blockIdx.y > 0 || threadIdx.x > 0 || row(i) >= s.queries) continue;
      Acc* note = b.notes + NOTE * s.query_at(p.rows, head, row(i));
      note[0] = bases[i], note[1] = along[i];
    }
    store_tile(b.of_query.first + s.query_at(b.of_query.layout, head), b.of_query.layout.row, top, left, s.queries, p.width,
               [&](int i, int j) { return T(sums[i][j] * Acc(p.scale)); });
  }
}

// Here a thread's rows are keys, and its columns are queries.
extern "C" __global__ void __launch_bounds__(256) of_keys(INPUTS, Backward b, Dropout dropout) {
  __shared__ Panels panels;
  const int64_t stacks = p.matrices / b.heads, tiles = (p.keys + TILE - 1) / TILE, left = int64_t(blockIdx.y) * TILE;
  for (int64_t task = blockIdx.x; task < stacks * tiles; task += gridDim.x) {
    const int64_t matrix = task % stacks * b.heads, top = task / stacks * TILE;
    const int64_t batch = p.heads.div(matrix), first_head = matrix - batch * p.heads.divisor;
    const Sequence<int64_t> s(p, batch);
    if (top >= s.keys) continue;
    const Lines k = {key + s.key_at(p.key, first_head, top), p.key.row, s.keys - top};
    const Lines v = {value + s.key_at(p.value, first_head, top), p.value.row, s.keys - top};
    const Band<int64_t> band = s.keys_seen();
    const int64_t begin = s.queries_seeing().begin(top), end = s.queries_seeing().end(top + TILE - 1);
    const auto row = [&](int i) { return top + 4 * threadIdx.y + i; };

    Acc key_sums[4][4] = {}, value_sums[4][4] = {};
    for (int64_t head = first_head; head < first_head + b.heads; ++head) {
      for (int64_t first = begin; first < end; first += TILE) {
        const Lines q = {query + s.query_at(p.query, head, first), p.query.row, end - first};
        const Lines g = {b.grad.first + s.query_at(b.grad.layout, head, first), b.grad.layout.row, end - first};
        Acc weights[4][4], slopes[4][4];
        panels.dot(weights, k, q, p.width);
        panels.dot(slopes, v, g, p.value_width);
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const int64_t own = first + 4 * threadIdx.x + j;
          const Acc* note = b.notes + NOTE * s.query_at(p.rows, head, least(own, end - 1));
          const Acc base = note[0], along = note[1];
          Acc biases[4];
          p.biases(biases, mask, p.mask.at(batch, head, own), p.mask.column, band.begin(own),
              own < end ? band.end(own) : 0, row);
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            const Acc weight = exp(p.score(weights[i][j], biases[i]) - base);
            const Acc factor = dropout.factor(s.weight_at(head, own, row(i)));
            weights[i][j] = weight * factor, slopes[i][j] = weight * (slopes[i][j] * factor - along);
          }
        }
        panels.add_weighted(value_sums, weights, {g.first + left, g.stride, g.count}, p.value_width - left);
        panels.add_weighted(key_sums, slopes, {q.first + left, q.stride, q.count}, p.width - left);
      }
    }
    store_tile(b.of_key.first + s.key_at(b.of_key.layout, first_head), b.of_key.layout.row, top, left, s.keys, p.width,
               [&](int i, int j) { return T(key_sums[i][j] * Acc(p.scale)); });
    store_tile(b.of_value.first + s.key_at(b.of_value.layout, first_head), b.of_value.layout.row, top, left, s.keys,
               p.value_width, [&](int i, int j) { return T(value_sums[i][j]); });
  }
}
