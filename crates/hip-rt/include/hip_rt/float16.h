// `__half` and `__hip_bfloat16`, and pairs of each. Arithmetic is done in float and rounded once.
#pragma once

#include "hip_rt/basics.h"

#define HIP_RT_INLINE __device__ __forceinline__

namespace hip_rt {

// The two formats round to nearest even, and turn every NaN into 0x7fff as NVIDIA's GPUs do.
struct Binary16 {
#ifdef __CUDA_ARCH__
  static HIP_RT_INLINE unsigned short narrow(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
  static HIP_RT_INLINE float widen(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#else
  static HIP_RT_INLINE unsigned short narrow(float value) {
    unsigned sign = __float_as_uint(value) >> 16 & 0x8000, size = __float_as_uint(value) << 1 >> 1;
    if (size > 0x7f800000) return 0x7fff;
    if (size >= 0x47800000) return sign | 0x7c00;
    // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the sum does the rounding.
    if (size < 0x38800000) return sign | (__float_as_uint(__uint_as_float(size) + 0.5f) & 0x7ff);
    return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  }
  static HIP_RT_INLINE float widen(unsigned short bits) {
    unsigned sign = (bits & 0x8000u) << 16, size = bits & 0x7fffu;
    if (size < 0x400) return __uint_as_float(sign | __float_as_uint(size * 0x1p-24f));
    return __uint_as_float(sign | ((size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000)));
  }
#endif
};

struct Brain16 {
  static HIP_RT_INLINE unsigned short narrow(float value) {
#if __CUDA_ARCH__ >= 800
    unsigned short bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    unsigned bits = __float_as_uint(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
  }
  static HIP_RT_INLINE float widen(unsigned short bits) {
    return __uint_as_float(static_cast<unsigned>(bits) << 16);
  }
};

// Rounds to odd, so that rounding again to 16 bits gives what rounding once would.
HIP_RT_INLINE float round_to_odd(double value) {
  float near = static_cast<float>(value);
  if (near == value || value != value) return near;
  return __uint_as_float((__float_as_uint(near) - (fabs(static_cast<double>(near)) > fabs(value))) | 1);
}

template <class Format> struct Float16 {
  unsigned short bits;

  Float16() = default;
  HIP_RT_INLINE Float16(float value) : bits(Format::narrow(value)) {}
  template <class T, If<is_number<T>> = 0>
  HIP_RT_INLINE Float16(T value)
      : Float16(sizeof(T) < 4 ? static_cast<float>(value) : round_to_odd(value)) {}
  HIP_RT_INLINE operator float() const { return Format::widen(bits); }

  static HIP_RT_INLINE Float16 from_bits(unsigned short bits) {
    Float16 value;
    value.bits = bits;
    return value;
  }
  HIP_RT_INLINE Float16 operator-() const { return from_bits(bits ^ 0x8000); }
};

template <class Format> struct alignas(4) Float16Pair {
  Float16<Format> x, y;

#ifdef __HIP_EMULATED_HOSTED__
  Float16Pair() = default;
  Float16Pair(Float16<Format> x, Float16<Format> y) : x(x), y(y) {}
  template <class T, If<is_number<T>> = 0> explicit Float16Pair(T both) : x(both), y(both) {}
#endif
};

// Both operands have one format. Any other mixture converts to float.
#define HIP_RT_ARITHMETIC(op, name)                                                              \
  template <class F> HIP_RT_INLINE Float16<F> operator op(Float16<F> a, Float16<F> b) {          \
    return float(a) op float(b);                                                                 \
  }                                                                                              \
  template <class F> HIP_RT_INLINE Float16<F>& operator op##=(Float16<F>& a, Like<Float16<F>> b) { \
    return a = a op b;                                                                           \
  }                                                                                              \
  template <class F> HIP_RT_INLINE Float16Pair<F> operator op(Float16Pair<F> a, Float16Pair<F> b) { \
    return {a.x op b.x, a.y op b.y};                                                             \
  }                                                                                              \
  template <class F> HIP_RT_INLINE Float16<F> name(Float16<F> a, Float16<F> b) { return a op b; } \
  template <class F> HIP_RT_INLINE Float16Pair<F> name##2(Float16Pair<F> a, Float16Pair<F> b) {  \
    return a op b;                                                                               \
  }
HIP_RT_ARITHMETIC(+, __hadd)
HIP_RT_ARITHMETIC(-, __hsub)
HIP_RT_ARITHMETIC(*, __hmul)
HIP_RT_ARITHMETIC(/, __hdiv)
#undef HIP_RT_ARITHMETIC

#define HIP_RT_COMPARISON(op, name) \
  template <class F> HIP_RT_INLINE bool name(Float16<F> a, Float16<F> b) { return a op b; }
HIP_RT_COMPARISON(==, __heq)
HIP_RT_COMPARISON(<, __hlt)
HIP_RT_COMPARISON(<=, __hle)
HIP_RT_COMPARISON(>, __hgt)
HIP_RT_COMPARISON(>=, __hge)
#undef HIP_RT_COMPARISON

template <class F> HIP_RT_INLINE bool __hne(Float16<F> a, Float16<F> b) { return a < b || a > b; }
template <class F> HIP_RT_INLINE bool __hisnan(Float16<F> a) { return float(a) != float(a); }
template <class F> HIP_RT_INLINE Float16<F> __hneg(Float16<F> a) { return -a; }
template <class F> HIP_RT_INLINE Float16<F> __habs(Float16<F> a) { return fabsf(a); }
template <class F> HIP_RT_INLINE Float16<F> __hmax(Float16<F> a, Float16<F> b) { return fmaxf(a, b); }
template <class F> HIP_RT_INLINE Float16<F> __hmin(Float16<F> a, Float16<F> b) { return fminf(a, b); }
template <class F> HIP_RT_INLINE Float16<F> __hfma(Float16<F> a, Float16<F> b, Float16<F> c) {
  return fma(double(a), double(b), double(c));
}
template <class F>
HIP_RT_INLINE Float16Pair<F> __hfma2(Float16Pair<F> a, Float16Pair<F> b, Float16Pair<F> c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

#define HIP_RT_MATH(name, result)                                                      \
  template <class F> HIP_RT_INLINE Float16<F> h##name(Float16<F> a) {                  \
    const float x = a;                                                                 \
    return result;                                                                     \
  }                                                                                    \
  template <class F> HIP_RT_INLINE Float16Pair<F> h2##name(Float16Pair<F> a) { return {h##name(a.x), h##name(a.y)}; }
HIP_RT_MATH(sqrt, sqrtf(x)) HIP_RT_MATH(rsqrt, rsqrtf(x)) HIP_RT_MATH(rcp, 1 / x)
HIP_RT_MATH(exp, expf(x)) HIP_RT_MATH(exp2, exp2f(x)) HIP_RT_MATH(exp10, exp10f(x))
HIP_RT_MATH(log, logf(x)) HIP_RT_MATH(log2, log2f(x)) HIP_RT_MATH(log10, log10f(x))
HIP_RT_MATH(sin, sinf(x)) HIP_RT_MATH(cos, cosf(x))
HIP_RT_MATH(floor, floorf(x)) HIP_RT_MATH(ceil, ceilf(x)) HIP_RT_MATH(trunc, truncf(x)) HIP_RT_MATH(rint, rintf(x))
#undef HIP_RT_MATH

template <class F> HIP_RT_INLINE float __low2float(Float16Pair<F> pair) { return pair.x; }
template <class F> HIP_RT_INLINE float __high2float(Float16Pair<F> pair) { return pair.y; }

}  // namespace hip_rt

#define HIP_RT_CONVERSIONS(name, One, Two)                                                   \
  HIP_RT_INLINE One __float2##name(float value) { return value; }                            \
  HIP_RT_INLINE One __float2##name##_rn(float value) { return value; }                       \
  HIP_RT_INLINE One __double2##name(double value) { return value; }                          \
  HIP_RT_INLINE float __##name##2float(One value) { return value; }                          \
  HIP_RT_INLINE One __ushort_as_##name(unsigned short bits) { return One::from_bits(bits); } \
  HIP_RT_INLINE One __short_as_##name(short bits) { return One::from_bits(bits); }           \
  HIP_RT_INLINE unsigned short __##name##_as_ushort(One value) { return value.bits; }        \
  HIP_RT_INLINE short __##name##_as_short(One value) { return value.bits; }                  \
  HIP_RT_INLINE One __int2##name##_rn(int value) { return value; }                           \
  HIP_RT_INLINE int __##name##2int_rn(One value) { return __float2int_rn(value); }           \
  HIP_RT_INLINE int __##name##2int_rz(One value) { return __float2int_rz(value); }           \
  HIP_RT_INLINE One __low2##name(Two pair) { return pair.x; }                                \
  HIP_RT_INLINE One __high2##name(Two pair) { return pair.y; }                               \
  HIP_RT_INLINE Two __##name##2##name##2(One value) { return {value, value}; }               \
  HIP_RT_INLINE Two __float2##name##2_rn(float value) { return {value, value}; }             \
  HIP_RT_INLINE Two make_##name##2(One x, One y) { return {x, y}; }                          \
  HIP_RT_INLINE Two __halves2##name##2(One x, One y) { return {x, y}; }                      \
  HIP_RT_INLINE Two __floats2##name##2_rn(float x, float y) { return {x, y}; }               \
  HIP_RT_INLINE Two __float22##name##2_rn(float2 pair) { return {pair.x, pair.y}; }          \
  HIP_RT_INLINE float2 __##name##22float2(Two pair) { return make_float2(pair.x, pair.y); }

// hiprtc has a `__half` of its own.
#ifndef __HIPCC_RTC__
using __half = hip_rt::Float16<hip_rt::Binary16>;
using __half2 = hip_rt::Float16Pair<hip_rt::Binary16>;
using half = __half;
using half2 = __half2;
HIP_RT_CONVERSIONS(half, __half, __half2)
#endif

// From ROCm 7 on, it has a `__hip_bfloat16` as well.
#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_
using __hip_bfloat16 = hip_rt::Float16<hip_rt::Brain16>;
using __hip_bfloat162 = hip_rt::Float16Pair<hip_rt::Brain16>;
HIP_RT_CONVERSIONS(bfloat16, __hip_bfloat16, __hip_bfloat162)
#endif

#undef HIP_RT_CONVERSIONS
#undef HIP_RT_INLINE
