// CUDA's runtime and, in a CUDA source, its kernel language. nvcc includes this in every such source.
#pragma once

#define __CUDA_RUNTIME_H__

#include <cuda_runtime_api.h>

#ifdef __CUDACC__
#include <hip_rt/cuda/language.h>
#elif !defined(__HIP_EMULATED_HOSTED__)
// Other sources may share headers that mark their functions for both sides.
#define __host__
#define __device__
#define __constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#endif
