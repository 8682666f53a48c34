// a race in a warp
#include "planted.h"

__global__ void swap_halves(int* x, bool bug) {
  __shared__ int staged[32];
  const int i = threadIdx.x;
  staged[i] = x[i];  // here
  __syncwarp(bug ? 0xffffu << (i & 16) : ~0u);
  x[i] = staged[i ^ 16];  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* x = counting(32);
  swap_halves<<<1, 32>>>(x, bug);
  return expect(x, 16);
}
