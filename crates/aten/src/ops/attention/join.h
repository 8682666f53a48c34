// Joins the results of blocks that each took a split of the keys.
#pragma once

#include "sequence.h"

// For each query and split, `partials` has a row: `width` sums, the peak and the total. A block's x
// runs across the splits, and its y along the `count` elements of `out`.
extern "C" __global__ void join(T* out, Acc* logsumexp, const Acc* partials, int64_t count, Divider width,
                                int splits) {
  await_previous_kernel();
  const int64_t peak_at = width.divisor, stride = peak_at + 2, step = gridDim.x * blockDim.y;
  for (int64_t first = blockIdx.x * blockDim.y; first < count; first += step) {
    const int64_t at = first + threadIdx.y, row = width.div(at), column = at - row * width.divisor;
    const int end = at < count ? splits : 0;
    Acc peak = -INFINITY, total = 0, sum = 0;
    const auto raise_peak = [&](Acc to) {
      const Acc decay = exp(peak - softmax_base(to));
      peak = to, total *= decay, sum *= decay;
    };
    for (int split = threadIdx.x; split < end; split += 4 * blockDim.x) {
      // The loads all come before the first use, so that they are waited for once.
      Acc peaks[4], totals[4] = {}, sums[4] = {};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int own = split + i * blockDim.x;
        const Acc* partial = partials + (row * splits + own) * stride;
        peaks[i] = own < end ? partial[peak_at] : Acc(-INFINITY);
        if (own < end) totals[i] = partial[peak_at + 1], sums[i] = partial[column];
      }
      raise_peak(fmax(fmax(fmax(peaks[0], peaks[1]), fmax(peaks[2], peaks[3])), peak));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Acc weight = exp(peaks[i] - softmax_base(peak));
        total += totals[i] * weight, sum += sums[i] * weight;
      }
    }
    raise_peak(warp_reduce(peak, Greater{}, blockDim.x));
    total = warp_reduce(total, Sum{}, blockDim.x), sum = warp_reduce(sum, Sum{}, blockDim.x);
    if (threadIdx.x > 0 || at >= count) continue;
    out[at] = weighted_mean(sum, total);
    if (logsumexp && column == 0) logsumexp[row] = peak + log(total);
  }
}
