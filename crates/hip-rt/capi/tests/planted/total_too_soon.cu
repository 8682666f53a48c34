// a race in a warp
#include "planted.h"

__global__ void sum(int* out, const int* x, bool bug) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, x[threadIdx.x]);  // here
  if (!bug) __syncthreads();
  if (threadIdx.x == 0) *out = total;  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* out = fresh(1);
  sum<<<1, 128>>>(out, counting(128), bug);
  return expect(out, 127 * 64);
}
