// a read of uninitialised memory
#include "planted.h"

__global__ void accumulate(int* sums, const int* x) {
  sums[threadIdx.x] += x[threadIdx.x];  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* sums = fresh(32);
  if (!bug) cudaMemset(sums, 0, 32 * sizeof(int));
  accumulate<<<1, 32>>>(sums, counting(32));
  return expect(sums + 9, 9);
}
