// a race between blocks
#include "planted.h"

__global__ void sum(int* total, const int* x, bool bug) {
  if (bug) {
    *total += x[blockIdx.x];  // here
  } else {
    atomicAdd(total, x[blockIdx.x]);
  }
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* total = counting(1);
  sum<<<16, 1>>>(total, counting(16), bug);
  return expect(total, 120);
}
