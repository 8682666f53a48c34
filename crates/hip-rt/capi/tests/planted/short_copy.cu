// a read of uninitialised memory
#include "planted.h"

__global__ void negate(int* out, const int* x) {
  out[threadIdx.x] = -x[threadIdx.x];  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  // All bits are set, as they are in the emulated device's fresh memory.
  int host[64], *x = fresh(64), *out = fresh(64);
  for (int& value : host) value = -1;
  cudaMemcpy(x, host, bug ? 64 : sizeof host, cudaMemcpyHostToDevice);
  negate<<<1, 64>>>(out, x);
  return expect(out + 63, 1);
}
