// What hiprtc lacks, of the language that the other targets have.
#pragma once

#include "hip_rt/basics.h"
#include "hip_rt/saturate.h"

// hiprtc's own are plain casts, which are undefined out of range. The other targets saturate.
#define __float2int_rz(x) (hip_rt::saturate<int, float>(x))
#define __float2uint_rz(x) (hip_rt::saturate<unsigned, float>(x))
#define __float2ll_rz(x) (hip_rt::saturate<long long, float>(x))
#define __float2ull_rz(x) (hip_rt::saturate<unsigned long long, float>(x))
#define __double2int_rz(x) (hip_rt::saturate<int, double>(x))
#define __double2uint_rz(x) (hip_rt::saturate<unsigned, double>(x))
#define __double2ll_rz(x) (hip_rt::saturate<long long, double>(x))
#define __double2ull_rz(x) (hip_rt::saturate<unsigned long long, double>(x))

#include "hip_rt/float16.h"
#ifndef hipThreadIdx_x
#include "hip_rt/indices.h"
#endif

__device__ __forceinline__ void __trap() { __builtin_trap(); }

#ifndef assert
#ifdef NDEBUG
#define assert(condition) static_cast<void>(0)
#else
#define assert(condition) \
  ((condition) ? static_cast<void>(0) : __assert_fail(#condition, __FILE__, __LINE__, __func__))
#endif
#endif

// A template, so that the function that ROCm 7 has is preferred to it.
template <class = void>
__device__ __forceinline__ void __syncwarp(unsigned long long = ~0ull) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

template <class = void>
__device__ __forceinline__ void __nanosleep(unsigned nanoseconds) {
  // The shortest sleep is 64 cycles, which is some 32 ns.
  for (unsigned step = 0; step <= nanoseconds / 32; ++step) __builtin_amdgcn_s_sleep(1);
}
