// a race in a block
#include "planted.h"

__global__ void sum_tiles(int* sums, const int* x, bool bug) {
  __shared__ int tile[64];
  int total = 0;
  for (int step = 0; step < 4; ++step) {
    tile[threadIdx.x] = x[step * 64 + threadIdx.x];  // here
    __syncthreads();
    total += tile[63 - threadIdx.x];  // here
    if (!bug) __syncthreads();
  }
  sums[threadIdx.x] = total;
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* sums = fresh(64);
  sum_tiles<<<1, 64>>>(sums, counting(256), bug);
  return expect(sums + 63, 64 + 128 + 192);
}
