// What only AMD's kernel language has, for kernels in a program.
#pragma once

#include <hip/detail/language.h>

#ifndef __CUDACC__
typedef unsigned char uchar;
typedef unsigned long long ullong;

// CUDA's form has a mask of 32 bits.
template <class T> ullong __match_all_sync(ullong mask, T value, int* same, HIP_RT_SITE) {
  const ullong lanes = __ballot_sync(mask, 1, site);
  *same = __match_any_sync(mask, value, site) == lanes;
  return *same ? lanes : 0;
}
template <class T> ullong __match_all(T value, int* same, HIP_RT_SITE) {
  return __match_all_sync(__activemask(site), value, same, site);
}
template <class T> ullong __match_any(T value, HIP_RT_SITE) {
  return __match_any_sync(__activemask(site), value, site);
}
#endif

// As in `hipDeviceArch_t`: everything but surfaces and launches from a kernel.
#define __HIP_ARCH_HAS_GLOBAL_INT32_ATOMICS__ 1
#define __HIP_ARCH_HAS_GLOBAL_FLOAT_ATOMIC_EXCH__ 1
#define __HIP_ARCH_HAS_SHARED_INT32_ATOMICS__ 1
#define __HIP_ARCH_HAS_SHARED_FLOAT_ATOMIC_EXCH__ 1
#define __HIP_ARCH_HAS_FLOAT_ATOMIC_ADD__ 1
#define __HIP_ARCH_HAS_GLOBAL_INT64_ATOMICS__ 1
#define __HIP_ARCH_HAS_SHARED_INT64_ATOMICS__ 1
#define __HIP_ARCH_HAS_DOUBLES__ 1
#define __HIP_ARCH_HAS_WARP_VOTE__ 1
#define __HIP_ARCH_HAS_WARP_BALLOT__ 1
#define __HIP_ARCH_HAS_WARP_SHUFFLE__ 1
#define __HIP_ARCH_HAS_WARP_FUNNEL_SHIFT__ 1
#define __HIP_ARCH_HAS_THREAD_FENCE_SYSTEM__ 1
#define __HIP_ARCH_HAS_SYNC_THREAD_EXT__ 1
#define __HIP_ARCH_HAS_SURFACE_FUNCS__ 0
#define __HIP_ARCH_HAS_3DGRID__ 1
#define __HIP_ARCH_HAS_DYNAMIC_PARALLEL__ 0

// Every atomic operation here is sequentially consistent in the whole system, whatever it asks for.
#define __HIP_MEMORY_SCOPE_SINGLETHREAD 1
#define __HIP_MEMORY_SCOPE_WAVEFRONT 2
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5

template <class T> T __hip_atomic_load(const T* address, int /*order*/, int /*scope*/) {
  T value;
  __atomic_load(address, &value, __ATOMIC_SEQ_CST);
  return value;
}
template <class T> void __hip_atomic_store(T* address, hip_rt::Like<T> value, int, int) {
  atomicExch(address, value);
}
template <class T>
bool __hip_atomic_compare_exchange_strong(T* address, T* expected, hip_rt::Like<T> value, int, int, int) {
  const T wanted = *expected;
  *expected = atomicCAS(address, wanted, value);
  return __builtin_memcmp(expected, &wanted, sizeof wanted) == 0;
}
#define __hip_atomic_compare_exchange_weak __hip_atomic_compare_exchange_strong

#define HIP_RT_SCOPED(name, plain) \
  template <class T> T __hip_atomic_##name(T* address, hip_rt::Like<T> value, int, int) { return plain(address, value); }
HIP_RT_SCOPED(exchange, atomicExch) HIP_RT_SCOPED(fetch_add, atomicAdd) HIP_RT_SCOPED(fetch_sub, atomicSub)
HIP_RT_SCOPED(fetch_and, atomicAnd) HIP_RT_SCOPED(fetch_or, atomicOr) HIP_RT_SCOPED(fetch_xor, atomicXor)
HIP_RT_SCOPED(fetch_min, atomicMin) HIP_RT_SCOPED(fetch_max, atomicMax)
#undef HIP_RT_SCOPED

// On a GPU the unsafe ones need a certain kind of memory. Here all are safe.
#define HIP_RT_SAFETY(name, plain) \
  template <class T> T name(T* address, hip_rt::Like<T> value) { return plain(address, value); }
HIP_RT_SAFETY(safeAtomicAdd, atomicAdd) HIP_RT_SAFETY(unsafeAtomicAdd, atomicAdd)
HIP_RT_SAFETY(safeAtomicMin, atomicMin) HIP_RT_SAFETY(unsafeAtomicMin, atomicMin)
HIP_RT_SAFETY(safeAtomicMax, atomicMax) HIP_RT_SAFETY(unsafeAtomicMax, atomicMax)
#undef HIP_RT_SAFETY
inline void atomicAddNoRet(float* address, float value) { atomicAdd(address, value); }

// Replaces `width` bits from bit `offset` on. Both are taken modulo the number of bits.
#define HIP_RT_INSERT(T, bits)                                                     \
  inline T __bitinsert_u##bits(T into, T field, unsigned offset, unsigned width) { \
    const T mask = ((T(1) << width % bits) - 1) << offset % bits;                  \
    return (into & ~mask) | (field << offset % bits & mask);                       \
  }
HIP_RT_INSERT(uint32_t, 32)
HIP_RT_INSERT(uint64_t, 64)
#undef HIP_RT_INSERT

// `sum` plus the bits of `mask` that stand for earlier lanes, of the first 32 or of the second.
inline unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned sum) {
  return sum + __popcll(mask & ((1ull << __lane_id()) - 1));
}
inline unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned sum) {
  return sum + __popcll(mask & ((1ull << __lane_id()) - 1) >> 32);
}

inline long long __clock() { return clock64(); }
inline long long __clock64() { return clock64(); }

inline char4 __hip_hc_add8pk(char4 a, char4 b) { return a + b; }
inline char4 __hip_hc_sub8pk(char4 a, char4 b) { return a - b; }
inline char4 __hip_hc_mul8pk(char4 a, char4 b) { return a * b; }

namespace hip_rt {

template <class Sum> Sum clamp_if(bool clamp, long long sum) { return clamp ? saturate<Sum>(double(sum)) : Sum(sum); }

template <class V> long long dot(V a, V b) {
  long long sum = 0;
  pairwise(a, b, [&](long long x, long long y) { sum += x * y; });
  return sum;
}

// Of eight numbers of four bits each, which have a sign if `T` has.
template <class T> long long dot_of_nibbles(T a, T b) {
  long long sum = 0;
  for (int shift = 0; shift < 32; shift += 4) sum += (T(unsigned(a) << shift) >> 28) * (T(unsigned(b) << shift) >> 28);
  return sum;
}

}  // namespace hip_rt

#define HIP_RT_DOT(Sum, V, dot)                                   \
  inline Sum amd_mixed_dot(V a, V b, Sum sum, bool clamp) {       \
    return hip_rt::clamp_if<Sum>(clamp, sum + hip_rt::dot(a, b)); \
  }
HIP_RT_DOT(int, short2, dot) HIP_RT_DOT(unsigned, ushort2, dot)
HIP_RT_DOT(int, char4, dot) HIP_RT_DOT(unsigned, uchar4, dot)
HIP_RT_DOT(int, int, dot_of_nibbles) HIP_RT_DOT(unsigned, unsigned, dot_of_nibbles)
#undef HIP_RT_DOT
