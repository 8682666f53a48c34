// a read of uninitialised memory
#include "planted.h"

__global__ void sum(int* sums, const int* x, int n, bool bug) {
  __shared__ int staged[64];
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i < n || !bug) staged[threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  if (threadIdx.x > 0) return;
  int total = 0;
  for (int j = 0; j < 64; ++j) {
    total += staged[j];  // here
  }
  sums[blockIdx.x] = total;
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* sums = fresh(2);
  sum<<<2, 64>>>(sums, counting(66), 66, bug);
  return expect(sums + 1, 64 + 65);
}
