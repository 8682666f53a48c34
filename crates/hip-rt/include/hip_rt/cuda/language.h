// What CUDA's kernel language has beyond HIP's.
#pragma once

#include <cuda_runtime_api.h>
#include <hip/hip_runtime.h>

#include <cmath>
#include <new>

// Only now, since the headers above take it to mean that they may use a GPU's instructions.
#if defined(__CUDACC__) && !defined(__CUDA_ARCH__)
#define __CUDA_ARCH__ __HIP_RT_CUDA_ARCH__
#endif

inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

// A host has no caches to give hints to.
#define HIP_RT_LOAD(name) template <class T> T name(const T* address) { return *address; }
#define HIP_RT_STORE(name) template <class T> void name(T* address, hip_rt::Like<T> value) { *address = value; }
HIP_RT_LOAD(__ldca) HIP_RT_LOAD(__ldcg) HIP_RT_LOAD(__ldcs) HIP_RT_LOAD(__ldcv) HIP_RT_LOAD(__ldlu)
HIP_RT_STORE(__stcg) HIP_RT_STORE(__stcs) HIP_RT_STORE(__stwb) HIP_RT_STORE(__stwt)
#undef HIP_RT_LOAD
#undef HIP_RT_STORE

#define HIP_RT_IN_BLOCK(name) \
  template <class T, class... Rest> T name##_block(T* address, Rest... rest) { return name(address, rest...); }
HIP_RT_IN_BLOCK(atomicAdd) HIP_RT_IN_BLOCK(atomicSub) HIP_RT_IN_BLOCK(atomicExch)
HIP_RT_IN_BLOCK(atomicMin) HIP_RT_IN_BLOCK(atomicMax) HIP_RT_IN_BLOCK(atomicInc)
HIP_RT_IN_BLOCK(atomicDec) HIP_RT_IN_BLOCK(atomicAnd) HIP_RT_IN_BLOCK(atomicOr)
HIP_RT_IN_BLOCK(atomicXor) HIP_RT_IN_BLOCK(atomicCAS)
#undef HIP_RT_IN_BLOCK

#define HIP_RT_REDUCE(name, T, next)                                                  \
  inline T __reduce_##name##_sync(unsigned mask, T value, HIP_RT_SITE) {              \
    unsigned lanes = __ballot_sync(mask, 1, site);                                    \
    T all = hip_emulated::shuffle(mask, value, __builtin_ctz(lanes), site);           \
    while (lanes &= lanes - 1) {                                                      \
      const T one = hip_emulated::shuffle(mask, value, __builtin_ctz(lanes), site);   \
      all = next;                                                                     \
    }                                                                                 \
    return all;                                                                       \
  }
HIP_RT_REDUCE(add, int, all + one) HIP_RT_REDUCE(add, unsigned, all + one)
HIP_RT_REDUCE(min, int, min(all, one)) HIP_RT_REDUCE(min, unsigned, min(all, one))
HIP_RT_REDUCE(max, int, max(all, one)) HIP_RT_REDUCE(max, unsigned, max(all, one))
HIP_RT_REDUCE(and, unsigned, all & one)
HIP_RT_REDUCE(or, unsigned, all | one)
HIP_RT_REDUCE(xor, unsigned, all ^ one)
#undef HIP_RT_REDUCE

template <class T> unsigned __match_all_sync(unsigned mask, T value, int* same, HIP_RT_SITE) {
  const unsigned lanes = __ballot_sync(mask, 1, site);
  *same = __match_any_sync(mask, value, site) == lanes;
  return *same ? mask : 0;
}

// A set of lanes has 32 bits, which shows in `~`, `<<` and `auto`.
#define __ballot_sync(...) static_cast<unsigned>(__ballot_sync(__VA_ARGS__))
#define __match_any_sync(...) static_cast<unsigned>(__match_any_sync(__VA_ARGS__))
#define __activemask(...) static_cast<unsigned>(__activemask(__VA_ARGS__))

#define cudaTextureObject_t _Pragma("GCC error \"hip-rt has no textures\"") unsigned long long
#define cudaSurfaceObject_t _Pragma("GCC error \"hip-rt has no surfaces\"") unsigned long long
