// out of bounds in shared memory
#include "planted.h"

__global__ void look_up(int* x, int stride) {
  __shared__ int table[32];
  table[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = table[threadIdx.x / 2 * stride];  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* x = counting(32);
  look_up<<<1, 32>>>(x, bug ? 100000 : 2);
  return expect(x + 31, 30);
}
