// The sum of some losses over that of their labels' weights, which goes to `total`. It is one block.

#include "aten/group.h"

extern "C" __global__ void __launch_bounds__(1024)
    mean(void* out, int dtype, Acc* total, const Acc* losses, const Acc* measures, int64_t rows) {
  struct Sums {
    double loss, weight;
  } own = {};
#pragma unroll 4
  for (int64_t row = threadIdx.x; row < rows; row += blockDim.x) {
    own.loss += losses[row], own.weight += measures[row * MEASURES + 2];
  }
  own = block_reduce(own, [](Sums a, Sums b) { return Sums{a.loss + b.loss, a.weight + b.weight}; }, Sums{});
  if (threadIdx.x == 0) store_as(out, dtype, own.loss / own.weight), *total = Acc(own.weight);
}
