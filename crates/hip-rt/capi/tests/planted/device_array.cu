// out of bounds
#include "planted.h"

__device__ int weights[5] = {1, 2, 3, 4, 5};

__global__ void total(int* out, int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i) {
    sum += weights[i];  // here
  }
  *out = sum;
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* out = fresh(1);
  total<<<1, 1>>>(out, bug ? 6 : 5);
  return expect(out, 15);
}
