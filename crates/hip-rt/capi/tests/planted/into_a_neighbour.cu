// out of bounds
#include "planted.h"

__global__ void mark(int* x, int offset) {
  x[offset + threadIdx.x] = 7;  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  // A GPU's allocator puts the second buffer just there.
  int *first = counting(128), *second = counting(128);
  mark<<<1, 32>>>(first, bug ? 128 : 96);
  return expect(second, 0) | expect(first + 96, 7);
}
