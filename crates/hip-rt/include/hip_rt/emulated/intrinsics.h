// Bit casts, rounded arithmetic, integer intrinsics, cached loads and clocks.
#pragma once

#include "hip_rt/emulated/block.h"
#include "hip_rt/emulated/math.h"
#include "hip_rt/saturate.h"

#define HIP_RT_BIT_CAST(name, From, To)           \
  inline To name(From from) {                     \
    To to;                                        \
    __builtin_memcpy(&to, &from, sizeof to);      \
    return to;                                    \
  }
HIP_RT_BIT_CAST(__float_as_int, float, int)
HIP_RT_BIT_CAST(__float_as_uint, float, unsigned)
HIP_RT_BIT_CAST(__int_as_float, int, float)
HIP_RT_BIT_CAST(__uint_as_float, unsigned, float)
HIP_RT_BIT_CAST(__double_as_longlong, double, long long)
HIP_RT_BIT_CAST(__longlong_as_double, long long, double)
#undef HIP_RT_BIT_CAST

inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double(static_cast<unsigned long long>(high) << 32 | static_cast<unsigned>(low));
}

#define HIP_RT_ROUNDED(prefix, T)                             \
  inline T prefix##add_rn(T x, T y) { return x + y; }         \
  inline T prefix##sub_rn(T x, T y) { return x - y; }         \
  inline T prefix##mul_rn(T x, T y) { return x * y; }         \
  inline T prefix##div_rn(T x, T y) { return x / y; }         \
  inline T prefix##rcp_rn(T x) { return 1 / x; }              \
  inline T prefix##sqrt_rn(T x) { return sqrt(x); }
HIP_RT_ROUNDED(__f, float)
HIP_RT_ROUNDED(__d, double)
#undef HIP_RT_ROUNDED

inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
inline float __double2float_rn(double x) { return x; }

#define HIP_RT_CONVERT(Real, name, Int)                                                 \
  inline Int __##Real##2##name##_rn(Real x) { return hip_rt::saturate<Int>(rint(x)); }  \
  inline Int __##Real##2##name##_rz(Real x) { return hip_rt::saturate<Int>(trunc(x)); } \
  inline Int __##Real##2##name##_rd(Real x) { return hip_rt::saturate<Int>(floor(x)); } \
  inline Int __##Real##2##name##_ru(Real x) { return hip_rt::saturate<Int>(ceil(x)); }  \
  inline Real __##name##2##Real##_rn(Int x) { return x; }
#define HIP_RT_CONVERT_ALL(Real)       \
  HIP_RT_CONVERT(Real, int, int)       \
  HIP_RT_CONVERT(Real, uint, unsigned) \
  HIP_RT_CONVERT(Real, ll, long long)  \
  HIP_RT_CONVERT(Real, ull, unsigned long long)
HIP_RT_CONVERT_ALL(float)
HIP_RT_CONVERT_ALL(double)
#undef HIP_RT_CONVERT_ALL
#undef HIP_RT_CONVERT

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline unsigned __bitextract_u32(unsigned x, unsigned first, unsigned count) {
  return x >> (first & 31) & ((1u << (count & 31)) - 1);
}
inline unsigned long long __bitextract_u64(unsigned long long x, unsigned first, unsigned count) {
  return x >> (first & 63) & ((1ull << (count & 63)) - 1);
}
inline int __mulhi(int x, int y) { return static_cast<long long>(x) * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return static_cast<unsigned long long>(x) * y >> 32; }
inline long long __mul64hi(long long x, long long y) { return static_cast<__int128_t>(x) * y >> 64; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<__uint128_t>(x) * y >> 64;
}
inline unsigned __sad(int x, int y, unsigned sum) { return unsigned(max(x, y)) - min(x, y) + sum; }
inline unsigned __usad(unsigned x, unsigned y, unsigned sum) { return max(x, y) - min(x, y) + sum; }
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
inline int __mul24(int x, int y) { return unsigned(int(unsigned(x) << 8) >> 8) * (int(unsigned(y) << 8) >> 8); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (static_cast<unsigned long long>(high) << 32 | low) << (shift & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (static_cast<unsigned long long>(high) << 32 | low) >> (shift & 31);
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = static_cast<unsigned long long>(high) << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

template <class T> T __ldg(const T* address) { return *address; }

// The clocks count nanoseconds. `clock()` has the C library's name, and is in module.h or language.h.
inline long long clock64() { return hip_emulated::current->nanoseconds(); }
inline long long wall_clock64() { return clock64(); }
inline void __nanosleep(unsigned nanoseconds) {
  for (const long long end = clock64() + nanoseconds; clock64() < end;) {}
}
