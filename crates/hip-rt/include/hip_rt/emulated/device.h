// HIP's kernel language, for the host's C++17 compiler.
//
// Kernels that hip-rt compiles get this through module.h, with no standard headers, which keeps
// compilation quick. A program that holds kernels of its own defines __HIP_EMULATED_HOSTED__ and
// includes this file, among any standard headers. It runs a kernel by giving the runtime a
// `hip_emulated::Kernel` whose `run` calls `hip_emulated::run_threads`.
#pragma once

#ifndef __HIP_EMULATED__
#define __HIP_EMULATED__ 1
#endif

// Where hip-rt compiles a source, it replaces these words itself after preprocessing.
#ifdef __HIP_EMULATED_HOSTED__
#define __global__
#ifndef __HIP_SANITIZE__
#define __device__
#define __constant__
#endif
#define __launch_bounds__(...)
// A host thread runs one block at a time.
#define __shared__ thread_local
#endif

#define __host__
#define __managed__ __device__
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
// Empty, because libstdc++ writes `__attribute__((__noinline__))`.
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))

#include "hip_rt/basics.h"
#include "hip_rt/emulated/block.h"
#ifdef __HIP_SANITIZE__
#include "hip_rt/emulated/sanitizer/source.h"
#endif
#include "hip_rt/emulated/atomics.h"
#include "hip_rt/emulated/intrinsics.h"
#include "hip_rt/emulated/math.h"
#include "hip_rt/emulated/vectors.h"
#include "hip_rt/emulated/warp.h"
// Last, since they build on the others.
#include "hip_rt/float16.h"
#include "hip_rt/indices.h"
#include "hip_rt/vector_math.h"
