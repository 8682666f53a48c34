// a kernel uses a host pointer
#include "planted.h"

__global__ void twice(int* x) {
  x[threadIdx.x] *= 2;  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* host = new int[32]{3};
  if (!bug) cudaHostRegister(host, 32 * sizeof(int), cudaHostRegisterMapped);
  twice<<<1, 32>>>(host);
  return expect(host, 6);
}
