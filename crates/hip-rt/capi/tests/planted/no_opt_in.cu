// too much shared memory
#include "planted.h"

__global__ void stage(int* out, int count) {
  extern __shared__ int staged[];
  staged[count - 1] = 5;
  *out = staged[count - 1];
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  const int count = 20000, bytes = count * sizeof(int);
  int* out = fresh(1);
  if (!bug) cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  stage<<<1, 1, bytes>>>(out, count);  // here
  return expect(out, 5);
}
