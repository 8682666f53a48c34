// too much shared memory
#include "planted.h"

// NVIDIA's compiler refuses this program.
template <int Size> __global__ void add(int* x) {
  __shared__ int a[Size];
  __shared__ int b[Size];  // here
  a[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  b[threadIdx.x] = a[31 - threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* x = counting(32);
  if (bug) add<8192><<<1, 32>>>(x);
  if (!bug) add<6144><<<1, 32>>>(x);
  return expect(x, 31);
}
