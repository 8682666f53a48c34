// out of bounds
#include "planted.h"

__global__ void copy(float4* to, const float4* from) {
  to[threadIdx.x] = from[threadIdx.x];  // here
}

int main(int argc, char**) {
  const bool bug = argc > 1;
  const int count = bug ? 126 : 128;
  float *from = fresh<float>(count), *to = fresh<float>(128);
  cudaMemset(from, 0, count * sizeof(float));
  copy<<<1, 32>>>(reinterpret_cast<float4*>(to), reinterpret_cast<float4*>(from));
  return expect(to + 127, 0.0f);
}
