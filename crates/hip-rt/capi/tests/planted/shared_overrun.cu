// out of bounds in shared memory
#include "planted.h"

__global__ void swap(int* x) {
  __shared__ int low[64], high[64];
  const int i = threadIdx.x;
  low[i] = x[i];  // here
  high[i] = -x[i];
  __syncthreads();
  x[i] = low[63 - i % 64] - high[63 - i % 64];
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* x = counting(256);
  swap<<<1, bug ? 256 : 64>>>(x);
  return expect(x, 126);
}
