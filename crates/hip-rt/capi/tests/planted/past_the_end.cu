// out of bounds
#include "planted.h"

__global__ void add_one(int* x, int n, bool bug) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (bug ? i <= n : i < n) {
    x[i] = i + 1;  // here
  }
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* x = fresh(1000);
  add_one<<<4, 256>>>(x, 1000, bug);
  return expect(x + 999, 1000);
}
