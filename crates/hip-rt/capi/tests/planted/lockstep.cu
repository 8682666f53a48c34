// a race in a warp
#include "planted.h"

__global__ void sum(int* out, const int* x, bool bug) {
  __shared__ int partial[64];
  volatile int* s = partial;
  const int i = threadIdx.x;
  s[i] = x[i];
  __syncthreads();
  if (i >= 32) return;
  for (int step = 32; step > 0; step /= 2) {
    const int both = s[i] + s[i + step];  // here
    if (!bug) __syncwarp();
    s[i] = both;  // here
    if (!bug) __syncwarp();
  }
  if (i == 0) *out = s[0];
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* out = fresh(1);
  sum<<<1, 64>>>(out, counting(64), bug);
  return expect(out, 63 * 32);
}
