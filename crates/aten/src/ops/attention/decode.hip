// Attention for a few queries, where reading the keys and values sets the speed.
//
// A block takes one query. Its x runs along a key or a value, and its y across the keys. The grid's
// y splits the keys, which it deals out a round at a time, and its z the columns of wide values.

#include "join.h"

constexpr int V = ALIGNED ? lanes<T> : 1;

extern "C" __global__ void __launch_bounds__(THREADS, 1) attend(INPUTS, Results results) {
  if (p.is_packed()) await_previous_kernel();
  const int64_t column = (int64_t(blockIdx.z) * blockDim.x + threadIdx.x) * V;
  const int64_t tasks = p.matrices * p.queries.divisor, round = KEYS * blockDim.y;
  for (int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const int64_t matrix = p.queries.div(task), row = task - matrix * p.queries.divisor;
    const int64_t batch = p.heads.div(matrix), head = matrix - batch * p.heads.divisor;
    const Sequence<int64_t> s(p, batch);
    if (row >= s.queries) continue;
    Pages<int64_t> pages(s);
    const T* q = query + s.query_at(p.query, head, row);
    const T* keys = key + s.key_at(p.key, head);
    const T* values = value + s.key_at(p.value, head) + column;
    const int64_t mask_row = p.mask.at(batch, head, row);
    const int64_t begin = s.keys_seen().begin(row) + blockIdx.y * round, end = s.keys_seen().end(row);
    // The first keys and values can be on their way while the mask, or the last kernel, is awaited.
#pragma unroll
    for (int i = 0; i < KEYS && !p.is_paged(); ++i) {
      const int64_t at = begin + i * blockDim.y + threadIdx.y;
      if (at < end && column < p.width) prefetch(keys + at * p.key.row + column);
      if (at < end && column < p.value_width) prefetch(values + at * p.value.row);
    }
    await_previous_kernel();

    Acc peak = -INFINITY, total = 0, sums[V] = {};
    for (int64_t first = begin; first < end; first += gridDim.y * round) {
      const auto index = [&](int i) { return first + i * blockDim.y + threadIdx.y; };
      Acc scores[KEYS], dots[KEYS] = {};
      Piece<V> v[KEYS];
      p.biases(scores, mask, mask_row, p.mask.column, end, index);
      Place<int64_t> places[KEYS];
#pragma unroll
      for (int i = 0; i < KEYS; ++i) places[i] = {0, index(i)};
#pragma unroll
      for (int i = 0; i < KEYS && p.is_paged(); ++i) places[i] = pages.find(least(index(i), end - 1));
#pragma unroll
      for (int i = 0; i < KEYS; ++i) {
        if (scores[i] == -INFINITY || column >= p.value_width) continue;
        v[i].load(values + places[i].in(p.value));
      }
      for (int64_t at = threadIdx.x * V; at < p.width; at += blockDim.x * V) {
        Piece<V> x, k[KEYS];
        x.load(q + at);
#pragma unroll
        for (int i = 0; i < KEYS; ++i) {
          if (scores[i] != -INFINITY) k[i].load(keys + places[i].in(p.key) + at);
        }
#pragma unroll
        for (int i = 0; i < KEYS * V; ++i) dots[i / V] += x[i % V] * k[i / V][i % V];
      }
      for (int step = blockDim.x / 2; step > 0; step /= 2) {
#pragma unroll
        for (int i = 0; i < KEYS; ++i) dots[i] += shuffle_xor(dots[i], step);
      }

      const Acc old_peak = peak;
#pragma unroll
      for (int i = 0; i < KEYS; ++i) {
        scores[i] = p.score(dots[i], scores[i]);
        peak = fmax(peak, scores[i]);
      }
      const Acc base = softmax_base(peak), decay = exp(old_peak - base);
      total *= decay;
#pragma unroll
      for (int j = 0; j < V; ++j) sums[j] *= decay;
#pragma unroll
      for (int i = 0; i < KEYS; ++i) {
        const Acc weight = exp(scores[i] - base);
        total += weight;
#pragma unroll
        for (int j = 0; j < V; ++j) sums[j] += weight * v[i][j];
      }
    }

    pages.report();
    const int threads = blockDim.x * blockDim.y;
    const Acc block_peak = reduce_warps(peak, Greater{}, 0, threads);
    const Acc decay = exp(peak - softmax_base(block_peak));
    total = reduce_warps(threadIdx.x == 0 ? total * decay : Acc(0), Sum{}, 0, threads);
#pragma unroll
    for (int j = 0; j < V; ++j) sums[j] *= decay;
    const Acc sum = sum_down(sums);
    const int64_t at = column + threadIdx.y;
    if (threadIdx.y >= V || at >= p.value_width) continue;
    const int64_t number = s.query_at(p.rows, head, row);
    if (!results.partials) {
      results.out[number * p.value_width + at] = weighted_mean(sum, total);
      if (results.logsumexp && at == 0) results.logsumexp[number] = block_peak + log(total);
      continue;
    }
    Acc* partial = results.partials + (number * gridDim.y + blockIdx.y) * (p.value_width + 2);
    partial[at] = sum;
    if (at == 0) partial[p.value_width] = block_peak, partial[p.value_width + 1] = total;
  }
  if (blockIdx.x == 0) report_wrong_runs(p);
}
