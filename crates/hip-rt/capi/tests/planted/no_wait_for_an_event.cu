// a race between streams
#include "planted.h"

__global__ void produce(int* x) {
  x[threadIdx.x] = 3;  // here
}

__global__ void consume(int* out, const int* x) {
  out[threadIdx.x] = x[threadIdx.x] + 1;  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  cudaStream_t first, second;
  cudaEvent_t produced;
  cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&produced);
  int *x = fresh(32), *out = fresh(32);
  produce<<<1, 32, 0, first>>>(x);
  cudaEventRecord(produced, first);
  if (!bug) cudaStreamWaitEvent(second, produced);
  consume<<<1, 32, 0, second>>>(out, x);
  return expect(out, 4);
}
