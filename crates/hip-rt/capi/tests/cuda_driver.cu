// Kernels that NVRTC compiles and the driver launches, next to one of the program's own.

#include <cuda.h>
#include <nvrtc.h>

#include <string>

#include "cuda_check.h"

const char* const source = R"(
#include "offset.h"
__device__ int seen[2];
template <int Factor> __global__ void scale(int* x) {
  x[threadIdx.x] = Factor * x[threadIdx.x] + OFFSET + EXTRA;
  seen[0] = __CUDA_ARCH__;
  seen[1] = sizeof(__ballot_sync(~0u, 1));
}
)";

__global__ void count(int* x) { x[threadIdx.x] += threadIdx.x; }

std::string log_of(nvrtcProgram program) {
  size_t size;
  OK(nvrtcGetProgramLogSize(program, &size));
  std::string log(size, '?');
  OK(nvrtcGetProgramLog(program, log.data()));
  GIVES(0, log.at(size - 1));
  return log;
}

void a_compiled_kernel_shares_memory_with_the_runtime() {
  const char *header = "#define OFFSET 100", *path = "offset.h", *symbol;
  const char* options[] = {"--gpu-architecture=sm_90", "--define-macro=EXTRA=20", "--std=c++17", "--use_fast_math"};
  nvrtcProgram program;
  size_t size;
  OK(nvrtcCreateProgram(&program, source, "scale.cu", 1, &header, &path));
  OK(nvrtcAddNameExpression(program, "scale<3>"));
  OK(nvrtcCompileProgram(program, 4, options));
  GIVES(1, log_of(program).size());
  OK(nvrtcGetLoweredName(program, "scale<3>", &symbol));
  OK(nvrtcGetCUBINSize(program, &size));
  std::string code(size, 0);
  OK(nvrtcGetCUBIN(program, code.data()));

  CUmodule module;
  CUfunction scale;
  CUstream stream;
  CUdeviceptr x, seen;
  int found[4];
  void* arguments[] = {&x};
  OK(cuModuleLoadData(&module, code.data()));
  OK(cuModuleGetFunction(&scale, module, symbol));
  GIVES(CUDA_ERROR_NOT_FOUND, cuModuleGetGlobal(&seen, &size, module, "missing"));
  OK(cuModuleGetGlobal(&seen, &size, module, "seen"));
  OK(nvrtcDestroyProgram(&program));
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  OK(cuMemAlloc(&x, sizeof found));
  OK(cuMemsetD32Async(x, 1, 4, stream));
  count<<<1, 4, 0, stream>>>(reinterpret_cast<int*>(x));
  GIVES(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(scale, 1, 1, 1, 2048, 1, 1, 0, stream, arguments, nullptr));
  OK(cuLaunchKernel(scale, 1, 1, 1, 4, 1, 1, 0, stream, arguments, nullptr));
  OK(cuStreamSynchronize(stream));
  OK(cuMemcpyDtoH(found, x + sizeof(int), 3 * sizeof(int)));
  CHECK(found[0] == 126 && found[1] == 129 && found[2] == 132);
  OK(cuMemcpyDtoH(found, seen, size));
  CHECK(found[0] == 900 && found[1] == 4);
  OK(cuMemFree(x));
  OK(cuModuleUnload(module));
}

void a_mistake_is_logged_at_its_line() {
  nvrtcProgram program;
  OK(nvrtcCreateProgram(&program, "\n__global__ void wrong() { undeclared(); }", "wrong.cu", 0, nullptr, nullptr));
  GIVES(NVRTC_ERROR_COMPILATION, nvrtcCompileProgram(program, 0, nullptr));
  const std::string log = log_of(program);
  CHECK(log.find("wrong.cu:2:") != log.npos || log.find("wrong.cu(2)") != log.npos);
  CHECK(nvrtcGetErrorString(NVRTC_ERROR_COMPILATION) == std::string("NVRTC_ERROR_COMPILATION"));
  OK(nvrtcDestroyProgram(&program));
}

int main() {
  CUdevice device;
  CUcontext context, current;
  const char* name;
  int lanes;
  OK(cuInit(0));
  OK(cuDeviceGet(&device, 0));
  OK(cuDeviceGetAttribute(&lanes, CU_DEVICE_ATTRIBUTE_WARP_SIZE, device));
  GIVES(32, lanes);
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxPushCurrent(context));
  OK(cuCtxGetCurrent(&current));
  CHECK(current == context);
  OK(cuGetErrorName(cuDeviceGet(&device, 99), &name));
  CHECK(name == std::string("CUDA_ERROR_INVALID_DEVICE"));
  a_compiled_kernel_shares_memory_with_the_runtime();
  a_mistake_is_logged_at_its_line();
}
