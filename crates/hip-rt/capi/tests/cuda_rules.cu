// What differs under CUDA's names: macros, builtins, the forms of calls, and errors.

#include <cuda_bf16.h>

#include <cassert>
#include <cstring>

#include "cuda_check.h"

#if !defined(__CUDACC__) || defined(__HIPCC__) || defined(__HIP_PLATFORM_AMD__)
#error "portable code would not take this for CUDA"
#endif

__global__ void builtins(unsigned* out) {
  const unsigned lane = threadIdx.x % 32, odd = __ballot_sync(~0u, lane & 1);
  static_assert(sizeof(__ballot_sync(~0u, 1)) == 4);
  int same = 0;
  if (lane & 1) {
    const int least = __reduce_min_sync(odd, 5 - int(lane));
    __stcs(out, __reduce_add_sync(odd, lane));
    __stcg(out + 1, unsigned(-least));
    out[2] = __match_all_sync(odd, lane & 1, &same) == odd && same;
    out[3] = __match_all_sync(odd, lane, &same) + same;
  }
  atomicAdd_block(out + 4, 1);
  out[5] = warpSize;
  out[6] = __nv_bfloat16_raw(__float2bfloat16(1)).x;
#ifdef __CUDA_ARCH__
  out[7] = __CUDA_ARCH__;
#endif
}

void builtins_follow_cuda() {
  unsigned* out = managed<unsigned>(8);
  builtins<<<1, 64>>>(out);
  OK(cudaDeviceSynchronize());
  const unsigned wanted[] = {256, 26, 1, 0, 64, 32, 0x3f80, 900};
  for (int i = 0; i < 8; ++i) GIVES(wanted[i], out[i]);
}

__global__ void add(int* to, int value) { atomicAdd(to, value); }

void graphs_take_cudas_parameters() {
  int *sum = managed<int>(1), value = 10;
  void* arguments[] = {&sum, &value};
  cudaMemsetParams fill = {sum, 0, 7, sizeof(int), 1, 1};
  cudaKernelNodeParams launch = {(void*)add, dim3(2), dim3(3), 0, arguments, nullptr}, found;
  cudaGraph_t graph;
  cudaGraphNode_t first, second;
  cudaGraphExec_t exec;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemsetNode(&first, graph, nullptr, 0, &fill));
  OK(cudaGraphAddKernelNode(&second, graph, &first, 1, &launch));
  OK(cudaGraphKernelNodeGetParams(second, &found));
  CHECK(found.gridDim.x == 2 && found.blockDim.x == 3);
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaGraphLaunch(exec, 0));
  OK(cudaDeviceSynchronize());
  GIVES(67, *sum);

  cudaGraphExecUpdateResultInfo info;
  fill.value = 1;
  OK(cudaGraphMemsetNodeSetParams(first, &fill));
  OK(cudaGraphExecUpdate(exec, graph, &info));
  GIVES(cudaGraphExecUpdateSuccess, info.result);
  OK(cudaGraphLaunch(exec, 0));
  OK(cudaDeviceSynchronize());
  GIVES(61, *sum);
}

__constant__ int step;

__global__ void add_step(int* to) { atomicAdd(to, step); }

void calls_have_cudas_defaults() {
  int *sum = managed<int>(1), given = 4, found = 0;
  void* arguments[] = {&sum};
  OK(cudaMemcpyToSymbolAsync(step, &given, sizeof given));
  OK(cudaLaunchCooperativeKernel(add_step, 2, 3, arguments));
  OK(cudaLaunchCooperativeKernel((void*)add_step, 1, 1, arguments));
  OK(cudaMemcpyFromSymbolAsync(&found, step, sizeof found));
  OK(cudaDeviceSynchronize());
  CHECK(*sum == 28 && found == 4);
}

void errors_have_cudas_names_and_numbers() {
  void* pointer;
  unsigned flags;
  GIVES(2, cudaMalloc(&pointer, size_t(1) << 50));
  CHECK(!strcmp(cudaGetErrorName(cudaGetLastError()), "cudaErrorMemoryAllocation"));
  CHECK(!strcmp(cudaGetErrorName(cudaError_t(777)), "unrecognized error code"));
  GIVES(cudaErrorInvalidDevice, cudaSetDevice(99));
  GIVES(cudaErrorInvalidResourceHandle, cudaStreamDestroy(0));
  OK(cudaStreamGetFlags(0, &flags));
  GIVES(cudaStreamDefault, flags);
  GIVES(cudaErrorInvalidResourceHandle, cudaGetLastError());
}

__global__ void expect(int value) { assert(value); }

// Last, since nothing runs on the device afterwards.
void a_kernels_fault_sticks() {
  void* pointer;
  int number;
  cudaDeviceProp properties;
  expect<<<1, 1>>>(0);
  GIVES(cudaErrorAssert, cudaDeviceSynchronize());
  GIVES(cudaErrorAssert, cudaGetLastError());
  OK(cudaGetLastError());
  GIVES(cudaErrorAssert, cudaMalloc(&pointer, 4));
  GIVES(cudaErrorAssert, cudaDeviceSynchronize());
  GIVES(cudaErrorAssert, cudaGetLastError());
  expect<<<1, 1>>>(1);
  GIVES(cudaErrorAssert, cudaGetLastError());
  OK(cudaGetDeviceCount(&number));
  OK(cudaGetDevice(&number));
  OK(cudaSetDevice(0));
  OK(cudaGetDeviceProperties(&properties, 0));
  OK(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
  OK(cudaDeviceReset());
  CHECK(cudaMalloc(&pointer, 4) != cudaSuccess);
}

int main() {
  builtins_follow_cuda();
  graphs_take_cudas_parameters();
  calls_have_cudas_defaults();
  errors_have_cudas_names_and_numbers();
  a_kernels_fault_sticks();
}
