// Attention's backward pass for any dtype, width and mask. The grid's y splits the columns of the results.

#include "tiles.h"

#define INPUTS const T* query, const T* key, const T* value, const void* mask, Problem p, const T* grad, Layout of_grad

extern "C" __global__ void __launch_bounds__(256) of_queries(T* out, INPUTS, Acc* notes, const T* result, Dropout dropout) {
  __shared__ Panels panels;
  const int64_t queries = p.queries.divisor, tiles = (queries + TILE - 1) / TILE, left = int64_t(blockIdx.y) * TILE;
  for (int64_t task = blockIdx.x; task < p.matrices * tiles; task += gridDim.x) {
    const int64_t matrix = task % p.matrices, top = (tiles - 1 - task / p.matrices) * TILE;
    const int64_t batch = p.heads.div(matrix), head = matrix - batch * p.heads.divisor;
    const Lines q = {query + p.query.at(batch, head, top), p.query.row, queries - top};
    const Lines g = {grad + of_grad.at(batch, head, top), of_grad.row, queries - top};
    const int64_t first_row = top + 4 * threadIdx.y, number = matrix * queries + first_row, end = p.visible(top + TILE - 1);

    Acc sums[4][4] = {}, totals[4] = {}, peaks[4], along[4] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      for (int64_t at = threadIdx.x; first_row + i < queries && at < p.value_width; at += 16) {
        along[i] += Acc(g.first[(4 * threadIdx.y + i) * g.stride + at]) * Acc(result[(number + i) * p.value_width + at]);
      }
      along[i] = warp_reduce(along[i], Sum{}, 16), peaks[i] = -INFINITY;
    }
    for (int64_t first = 0; first < end; first += TILE) {
      const Lines k = {key + p.key.at(batch, head, first), p.key.row, end - first};
      Acc scores[4][4], slopes[4][4];
      panels.dot(scores, q, k, p.width);
      panels.dot(slopes, g, {value + p.value.at(batch, head, first), p.value.row, end - first}, p.value_width);
      const auto column = [&](int j) { return first + 4 * threadIdx.x + j; };
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        Acc peak = peaks[i], biases[4];
        const int64_t visible = first_row + i < queries ? p.visible(first_row + i) : 0;
        p.biases(biases, mask, p.mask.at(batch, head, first_row + i), visible, column);
#pragma unroll
        for (int j = 0; j < 4; ++j) peak = fmax(peak, scores[i][j] = p.score(scores[i][j], biases[j]));
        peak = warp_reduce(peak, Greater{}, 16);
        const Acc base = softmax_base(peak), decay = exp(peaks[i] - base);
        Acc sum = 0;
        peaks[i] = peak, totals[i] *= decay;
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          scores[i][j] = exp(scores[i][j] - base), slopes[i][j] *= dropout.factor((number + i) * p.keys + column(j));
          totals[i] += scores[i][j], sum += scores[i][j] * slopes[i][j], sums[i][j] *= decay;
        }
        if (end <= TILE) along[i] = mean_of(warp_reduce(sum, Sum{}, 16), warp_reduce(totals[i], Sum{}, 16));
#pragma unroll
        for (int j = 0; j < 4; ++j) slopes[i][j] = scores[i][j] * (slopes[i][j] - along[i]);
      }
      panels.add_weighted(sums, slopes, {k.first + left, k.stride, k.count}, p.width - left);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      totals[i] = warp_reduce(totals[i], Sum{}, 16);
      if (blockIdx.y > 0 || threadIdx.x > 0 || first_row + i >= queries) continue;
      notes[2 * (number + i)] = totals[i] == 0 ? 0 : peaks[i] + log(totals[i]);
      notes[2 * (number + i) + 1] = along[i];
    }
    store_tile(out + matrix * queries * p.width, top, left, queries, p.width,
               [&](int i, int j) { return weighted_mean(sums[i][j] * Acc(p.scale), totals[i]); });
  }
}

// Here a thread's rows are keys, and its columns are queries.
extern "C" __global__ void __launch_bounds__(256) of_keys(T* out, INPUTS, const Acc* notes, T* of_values, Dropout dropout) {
  __shared__ Panels panels;
  const int64_t queries = p.queries.divisor, tiles = (p.keys + TILE - 1) / TILE, left = int64_t(blockIdx.y) * TILE;
  for (int64_t task = blockIdx.x; task < p.matrices * tiles; task += gridDim.x) {
    const int64_t matrix = task % p.matrices, top = task / p.matrices * TILE;
    const int64_t batch = p.heads.div(matrix), head = matrix - batch * p.heads.divisor;
    const Lines k = {key + p.key.at(batch, head, top), p.key.row, p.keys - top};
    const Lines v = {value + p.value.at(batch, head, top), p.value.row, p.keys - top};
    const auto row = [&](int i) { return top + 4 * threadIdx.y + i; };

    Acc key_sums[4][4] = {}, value_sums[4][4] = {};
    for (int64_t first = top > p.diagonal ? top - p.diagonal : 0; first < queries; first += TILE) {
      const Lines q = {query + p.query.at(batch, head, first), p.query.row, queries - first};
      const Lines g = {grad + of_grad.at(batch, head, first), of_grad.row, queries - first};
      Acc weights[4][4], slopes[4][4];
      panels.dot(weights, k, q, p.width);
      panels.dot(slopes, v, g, p.value_width);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int64_t own = first + 4 * threadIdx.x + j, number = matrix * queries + own;
        const bool exists = own < queries;
        const Acc logarithm = exists ? notes[2 * number] : 0, along = exists ? notes[2 * number + 1] : 0;
        Acc biases[4];
        p.biases(biases, mask, p.mask.at(batch, head, own), exists ? p.visible(own) : int64_t(0), row);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const Acc weight = exp(p.score(weights[i][j], biases[i]) - logarithm);
          const Acc factor = dropout.factor(number * p.keys + row(i));
          weights[i][j] = weight * factor, slopes[i][j] = weight * (slopes[i][j] * factor - along);
        }
      }
      panels.add_weighted(value_sums, weights, {g.first + left, g.stride, g.count}, p.value_width - left);
      panels.add_weighted(key_sums, slopes, {q.first + left, q.stride, q.count}, p.width - left);
    }
    store_tile(out + matrix * p.keys * p.width, top, left, p.keys, p.width,
               [&](int i, int j) { return T(key_sums[i][j] * Acc(p.scale)); });
    store_tile(of_values + matrix * p.keys * p.value_width, top, left, p.keys, p.value_width,
               [&](int i, int j) { return T(value_sums[i][j]); });
  }
}
