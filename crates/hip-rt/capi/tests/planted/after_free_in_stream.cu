// use after free
#include "planted.h"

__global__ void fill(int* x, int value) {
  x[threadIdx.x] = value;  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  int *scratch, *out = fresh(32);
  cudaMallocAsync(&scratch, 32 * sizeof(int), stream);
  if (bug) cudaFreeAsync(scratch, stream);  // here
  fill<<<1, 32, 0, stream>>>(scratch, 4);
  if (!bug) {
    cudaMemcpyAsync(out, scratch, 32 * sizeof(int), cudaMemcpyDeviceToDevice, stream);
    cudaFreeAsync(scratch, stream);
  }
  return expect(out, 4);
}
