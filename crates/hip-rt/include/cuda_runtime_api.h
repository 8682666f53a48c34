// The functions of CUDA 12's runtime, for C and C++, as other names for those of HIP.
#pragma once

// Programs test these to learn which of CUDA's headers they have.
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__

#define CUDART_VERSION 12080
#define CUDART_CB
#define CUDARTAPI

// Keeps portable code from taking the platform for AMD's.
#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#else
#include <hip/hip_runtime_api.h>
#undef __HIP_PLATFORM_AMD__
#endif

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#error "hip-rt cannot make the per-thread stream the default: pass cudaStreamPerThread"
#endif

#ifdef __cplusplus
extern "C" {
#endif

// From now on, the whole process has warps of 32, and a kernel's fault sticks to its device.
hipError_t hipRtUseCudaRules(void);
const char* hipRtGetCudaErrorName(hipError_t error);

#ifdef __cplusplus
}
#endif

// Before the program's own constructors, which may call the runtime.
__attribute__((constructor(101))) static void hip_rt_use_cuda_rules(void) { hipRtUseCudaRules(); }

#include <hip_rt/cuda/constants.h>
#include <hip_rt/cuda/errors.h>
#include <hip_rt/cuda/functions.h>
#include <hip_rt/cuda/types.h>
// Last, since it uses the names above.
#include <hip_rt/cuda/differences.h>
