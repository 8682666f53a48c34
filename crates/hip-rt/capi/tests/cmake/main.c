// CUDA's runtime from C.

#include <cuda_runtime.h>

void launch(int* to);

int main(void) {
  void* to;
  int found = 0;
  if (cudaMalloc(&to, sizeof found) != cudaSuccess) return 1;
  launch(to);
  return cudaMemcpy(&found, to, sizeof found, cudaMemcpyDeviceToHost) != cudaSuccess || found != 800;
}
