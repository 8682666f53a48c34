// a race between blocks
#include "planted.h"

__device__ unsigned finished;

__global__ void sum(int* out, int* partial, bool bug) {
  partial[blockIdx.x] = blockIdx.x;  // here
  if (!bug) __threadfence();
  if (atomicInc(&finished, gridDim.x) != gridDim.x - 1) return;
  int total = 0;
  for (unsigned block = 0; block < gridDim.x; ++block) {
    total += static_cast<volatile int*>(partial)[block];  // here
  }
  *out = total;
  finished = 0;
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* out = fresh(1);
  sum<<<8, 1>>>(out, fresh(8), bug);
  return expect(out, 28);
}
