// the host uses a device pointer
#include "planted.h"

__global__ void answer(int* out) { *out = 42; }

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* out;
  bug ? cudaMalloc(&out, sizeof(int)) : cudaMallocManaged(&out, sizeof(int));
  answer<<<1, 1>>>(out);
  cudaDeviceSynchronize();
  return *out != 42;  // here
}
