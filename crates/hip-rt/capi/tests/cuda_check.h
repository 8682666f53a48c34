// Assertions for the CUDA programs, which also build and pass with NVIDIA's compiler and a GPU.
#pragma once

#include <cstdio>
#include <cstdlib>

inline void equal_at(double got, double wanted, const char* text, const char* file, int line) {
  if (got == wanted) return;
  fprintf(stderr, "%s:%d: %s gave %g, not %g\n", file, line, text, got, wanted);
  exit(1);
}

#define GIVES(wanted, ...) equal_at((__VA_ARGS__), wanted, #__VA_ARGS__, __FILE__, __LINE__)
#define CHECK(...) GIVES(true, __VA_ARGS__)
#define OK(...) GIVES(0, __VA_ARGS__)

// Zeros that the host can read once it has waited.
template <class T> T* managed(size_t count) {
  T* data;
  OK(cudaMallocManaged(&data, count * sizeof(T)));
  OK(cudaMemset(data, 0, count * sizeof(T)));
  OK(cudaDeviceSynchronize());
  return data;
}
