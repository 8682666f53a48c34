// a race between streams
#include "planted.h"

__global__ void copy(int* to, const int* from) {
  to[threadIdx.x] = from[threadIdx.x];  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  cudaStream_t first, second;
  cudaStreamCreate(&first), cudaStreamCreate(&second);
  int *x = counting(32), *a = fresh(32), *b = fresh(32);
  copy<<<1, 32, 0, first>>>(a, x);
  copy<<<1, 32, 0, second>>>(b, x);
  if (!bug) cudaStreamSynchronize(second);
  cudaMemsetAsync(x, 0, 32 * sizeof(int), first);  // here
  return expect(b + 5, 5);
}
