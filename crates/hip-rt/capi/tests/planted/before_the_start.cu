// out of bounds
#include "planted.h"

__global__ void difference(int* out, const int* x, bool bug) {
  const int i = threadIdx.x;
  int before = 0;
  if (bug || i > 0) before = x[i - 1];  // here
  out[i] = x[i] - before;
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* out = fresh(64);
  difference<<<1, 64>>>(out, counting(64, 5), bug);
  return expect(out, 5);
}
