// The common functions of CUDA's driver, for C and C++, over those of HIP.
//
// Each device has one context, which is always there and which the runtime shares. A module comes
// from <nvrtc.h> or from `hipcc --genco`, and never from PTX.
#pragma once

// Programs test this to learn that they have this header.
#define __cuda_cuda_h__

#include <cuda_runtime_api.h>
#include <stdint.h>

#define CUDA_VERSION CUDART_VERSION
#define CUDAAPI
#define CUDA_CB

#include <hip_rt/cuda/driver/results.h>
#include <hip_rt/cuda/driver/types.h>
// Last, since it uses the names above.
#include <hip_rt/cuda/driver/functions.h>
