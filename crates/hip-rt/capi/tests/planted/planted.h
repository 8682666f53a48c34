// Each program here has one bug, which any argument turns on. With none it is the correct twin, and
// checks its result. The first line names the finding, and `// here` marks each line that the report
// must give. The programs use only CUDA's API, so compute-sanitizer can check them on a GPU.
#pragma once

#include <cuda_runtime.h>
#include <stdio.h>

// Device memory that holds `first`, `first + 1` and so on.
inline int* counting(int count, int first = 0) {
  int *host = new int[count], *device;
  for (int i = 0; i < count; ++i) host[i] = first + i;
  cudaMalloc(&device, count * sizeof(int));
  cudaMemcpy(device, host, count * sizeof(int), cudaMemcpyHostToDevice);
  delete[] host;
  return device;
}

// Device memory that nothing has written.
template <class T = int> T* fresh(int count) {
  T* device;
  cudaMalloc(&device, count * sizeof(T));
  return device;
}

// The program's exit status, once the device is done.
template <class T> int expect(const T* device, T wanted) {
  T found = {};
  cudaError_t status = cudaDeviceSynchronize();
  if (status == cudaSuccess) status = cudaMemcpy(&found, device, sizeof found, cudaMemcpyDefault);
  if (status == cudaSuccess && found == wanted) return 0;
  fprintf(stderr, "%s, and %g where %g was expected\n", cudaGetErrorName(status), double(found), double(wanted));
  return 1;
}
