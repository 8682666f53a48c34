// out of bounds
#include "planted.h"

__global__ void count(int* bins, const int* values, bool bug) {
  const int bin = values[threadIdx.x] / 10;
  atomicAdd(&bins[bug ? bin : min(bin, 9)], 1);  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* bins = fresh(10);
  cudaMemset(bins, 0, 10 * sizeof(int));
  count<<<1, 101>>>(bins, counting(101), bug);
  return expect(bins + 9, 11);
}
