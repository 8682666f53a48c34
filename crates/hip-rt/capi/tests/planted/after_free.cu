// use after free
#include "planted.h"

__global__ void copy(int* to, const int* from) {
  to[threadIdx.x] = from[threadIdx.x];  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int *to = fresh(32), *from = counting(32);
  if (bug) cudaFree(from);  // here
  copy<<<1, 32>>>(to, from);
  return expect(to + 3, 3);
}
