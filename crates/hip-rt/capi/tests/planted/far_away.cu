// out of bounds
#include "planted.h"

__global__ void gather(int* out, const int* table, const int* rows, long long width) {
  const long long at = rows[threadIdx.x] * width;
  out[threadIdx.x] = table[at];  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* out = fresh(8);
  gather<<<1, 8>>>(out, counting(8 * 16), counting(8), bug ? 1 << 28 : 16);
  return expect(out + 7, 7 * 16);
}
