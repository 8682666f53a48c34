// Arithmetic and conversions that round towards zero, down or up, for kernels in a program.
#pragma once

#include <fenv.h>
#include <hip/detail/language.h>

namespace hip_rt {

template <class T> T opaque(T x) {
  const volatile T copy = x;
  return copy;
}

// The volatile values keep the compiler from moving the operation across either change of the mode.
template <class Result, class Operation, class... T> Result rounded(int mode, Operation operation, T... x) {
  const int before = fegetround();
  fesetround(mode);
  const volatile Result result = operation(opaque(x)...);
  fesetround(before);
  return result;
}

}  // namespace hip_rt

// These are templates only so that a program which calls none of them does not pay to compile them.
#define HIP_RT_ONE_WAY(T, name, mode, parameters, result, ...)                   \
  template <int Mode = mode> T name parameters {                                 \
    return hip_rt::rounded<T>(Mode, [] parameters { return result; }, __VA_ARGS__); \
  }
#define HIP_RT_DIRECTED(T, name, ...)                         \
  HIP_RT_ONE_WAY(T, name##_rz, FE_TOWARDZERO, __VA_ARGS__)    \
  HIP_RT_ONE_WAY(T, name##_rd, FE_DOWNWARD, __VA_ARGS__)      \
  HIP_RT_ONE_WAY(T, name##_ru, FE_UPWARD, __VA_ARGS__)
#define HIP_RT_ARITHMETIC(prefix, T, fused)                                \
  HIP_RT_DIRECTED(T, prefix##add, (T x, T y), x + y, x, y)                 \
  HIP_RT_DIRECTED(T, prefix##sub, (T x, T y), x - y, x, y)                 \
  HIP_RT_DIRECTED(T, prefix##mul, (T x, T y), x * y, x, y)                 \
  HIP_RT_DIRECTED(T, prefix##div, (T x, T y), x / y, x, y)                 \
  HIP_RT_DIRECTED(T, prefix##rcp, (T x), 1 / x, x)                         \
  HIP_RT_DIRECTED(T, prefix##sqrt, (T x), sqrt(x), x)                      \
  HIP_RT_DIRECTED(T, fused, (T x, T y, T z), fma(x, y, z), x, y, z)        \
  HIP_RT_DIRECTED(T, __ll2##T, (long long x), T(x), x)                     \
  HIP_RT_DIRECTED(T, __ull2##T, (unsigned long long x), T(x), x)
HIP_RT_ARITHMETIC(__f, float, __fmaf)
HIP_RT_ARITHMETIC(__d, double, __fma)
HIP_RT_DIRECTED(float, __int2float, (int x), float(x), x)
HIP_RT_DIRECTED(float, __uint2float, (unsigned x), float(x), x)
HIP_RT_DIRECTED(float, __double2float, (double x), float(x), x)
#undef HIP_RT_ARITHMETIC
#undef HIP_RT_DIRECTED
#undef HIP_RT_ONE_WAY
