// a race in a block
#include "planted.h"

__global__ void rotate(int* x, bool bug) {
  __shared__ int staged[128];
  staged[threadIdx.x] = x[threadIdx.x];  // here
  if (!bug) __syncthreads();
  // The threads of the first warp run first on the emulated device, so the result is right by luck.
  x[threadIdx.x] = threadIdx.x < 32 ? 0 : staged[threadIdx.x - 32];  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* x = counting(128);
  rotate<<<1, 128>>>(x, bug);
  return expect(x + 100, 68);
}
