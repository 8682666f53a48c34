// Attention for a few queries, where reading the keys and values sets the speed.
//
// A block takes one query. Its x runs along a key or a value, and its y across the keys. The grid's
// y splits the keys, and its z the columns of wide values.

#include "join.h"

constexpr int V = ALIGNED ? lanes<T> : 1;

// With split keys it writes `partials` for `join`, and not `out`.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    attend(T* out, const T* query, const T* key, const T* value, const void* mask, Problem p,
           int64_t split, Acc* partials) {
  const int64_t column = (int64_t(blockIdx.z) * blockDim.x + threadIdx.x) * V;
  const int64_t tasks = p.matrices * p.queries.divisor;
  for (int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const int64_t matrix = p.queries.div(task), row = task - matrix * p.queries.divisor;
    const int64_t batch = p.heads.div(matrix), head = matrix - batch * p.heads.divisor;
    const T* q = query + p.query.at(batch, head, row);
    const T* keys = key + p.key.at(batch, head);
    const T* values = value + p.value.at(batch, head) + column;
    const int64_t mask_row = p.mask.at(batch, head, row);
    const int64_t begin = blockIdx.y * split, visible = p.visible(row);
    const int64_t end = begin + split < visible ? begin + split : visible;
    // The first keys and values can be on their way while the mask, or the last kernel, is awaited.
#pragma unroll
    for (int i = 0; i < KEYS; ++i) {
      const int64_t at = begin + i * blockDim.y + threadIdx.y;
      if (at < end && column < p.width) prefetch(keys + at * p.key.row + column);
      if (at < end && column < p.value_width) prefetch(values + at * p.value.row);
    }
    await_previous_kernel();

    Acc peak = -INFINITY, total = 0, sums[V] = {};
    for (int64_t first = begin; first < end; first += KEYS * blockDim.y) {
      const auto index = [&](int i) { return first + i * blockDim.y + threadIdx.y; };
      Acc scores[KEYS], dots[KEYS] = {};
      Piece<V> v[KEYS];
      p.biases(scores, mask, mask_row, end, index);
#pragma unroll
      for (int i = 0; i < KEYS; ++i) {
        if (scores[i] == -INFINITY || column >= p.value_width) continue;
        v[i].load(values + index(i) * p.value.row);
      }
      for (int64_t at = threadIdx.x * V; at < p.width; at += blockDim.x * V) {
        Piece<V> x, k[KEYS];
        x.load(q + at);
#pragma unroll
        for (int i = 0; i < KEYS; ++i) {
          if (scores[i] != -INFINITY) k[i].load(keys + index(i) * p.key.row + at);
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

    const int threads = blockDim.x * blockDim.y;
    const Acc block_peak = reduce_warps(peak, Greater{}, 0, threads);
    const Acc decay = exp(peak - softmax_base(block_peak));
    total = reduce_warps(threadIdx.x == 0 ? total * decay : Acc(0), Sum{}, 0, threads);
#pragma unroll
    for (int j = 0; j < V; ++j) sums[j] *= decay;
    const Acc sum = sum_down(sums);
    const int64_t at = column + threadIdx.y;
    if (threadIdx.y >= V || at >= p.value_width) continue;
    if (!partials) {
      out[task * p.value_width + at] = weighted_mean(sum, total);
      if (p.logsumexp && at == 0) p.logsumexp[task] = block_peak + log(total);
      continue;
    }
    Acc* partial = partials + (task * gridDim.y + blockIdx.y) * (p.value_width + 2);
    partial[at] = sum;
    if (at == 0) partial[p.value_width] = block_peak, partial[p.value_width + 1] = total;
  }
}
