// a race between blocks
#include "planted.h"

__global__ void number(int* out, bool bug) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[bug ? threadIdx.x : i] = i;  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* out = fresh(256);
  number<<<4, 64>>>(out, bug);
  return expect(out + 200, 200);
}
