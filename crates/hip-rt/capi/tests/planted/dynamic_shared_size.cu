// out of bounds in shared memory
#include "planted.h"

__global__ void reverse(int* x) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = x[threadIdx.x];  // here
  __syncthreads();
  x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* x = counting(1024);
  reverse<<<1, 1024, bug ? 1024 : 1024 * sizeof(int)>>>(x);
  return expect(x, 1023);
}
