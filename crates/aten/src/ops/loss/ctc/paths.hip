// The sums over paths of paths.rs. A block takes an input, and steps through time with a thread for each state.

#include "aten/common.h"

ATEN_INLINE T log_sum(T a, T b, T c) {
  const T peak = fmax(fmax(a, b), c), base = peak == -INFINITY ? T(0) : peak;
  return log(exp(a - base) + exp(b - base) + exp(c - base)) + base;
}

extern "C" __global__ void sum_paths(T* losses, T* sums, const T* chances, const int64_t* labels, const int64_t* lengths,
                                     int64_t batch, int64_t times, int64_t width, int64_t backwards) {
  // Every thread must see the same lengths, or they would part at a barrier.
  __shared__ int64_t shared[2];
  const T never = -INFINITY;
  for (int64_t input = blockIdx.x; input < batch; input += gridDim.x) {
    __syncthreads();
    if (threadIdx.x < 2) shared[threadIdx.x] = lengths[2 * input + threadIdx.x];
    __syncthreads();
    const int64_t time = shared[0], count = shared[1];
    if (time <= 0 || time > times || count < 0 || count > width / 2) {
      if (threadIdx.x == 0) losses[input] = time == 0 && count == 0 ? T(0) : -never;
      continue;
    }
    const auto state = [&](int64_t s) { return backwards ? 2 * count - s : s; };
    const auto at = [&](int64_t t, int64_t s) { return (input * times + (backwards ? time - 1 - t : t)) * width + state(s); };
    for (int64_t t = 0; t < time; ++t) {
      for (int64_t s = threadIdx.x; s <= 2 * count; s += blockDim.x) {
        const auto before = [&](int back, bool is_open) { return is_open ? sums[at(t - 1, s - back)] : never; };
        const bool skips = s >= 2 && labels[input * width + state(s)] != labels[input * width + state(s - 2)];
        const T arriving = t > 0 ? log_sum(before(0, true), before(1, s >= 1), before(2, skips)) : s < 2 ? T(0) : never;
        sums[at(t, s)] = arriving + chances[at(t, s)];
      }
      __syncthreads();
    }
    if (threadIdx.x > 0) continue;
    losses[input] = -log_sum(sums[at(time - 1, 2 * count)], count > 0 ? sums[at(time - 1, 2 * count - 1)] : never, never);
  }
}
