// a misaligned address
#include "planted.h"

__global__ void first_of_four(float* out, const float* x) {
  const float4 four = *reinterpret_cast<const float4*>(x);  // here
  *out = four.x + four.y + four.z + four.w;
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  float *x = fresh<float>(8), *out = fresh<float>(1);
  cudaMemset(x, 0, 8 * sizeof(float));
  first_of_four<<<1, 1>>>(out, x + (bug ? 1 : 4));
  return expect(out, 0.0f);
}
