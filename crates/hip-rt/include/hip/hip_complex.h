// Complex numbers as pairs of floats or doubles, for C++.
#pragma once

#include <hip/hip_runtime_api.h>
#include <math.h>

typedef float2 hipFloatComplex;
typedef double2 hipDoubleComplex;
typedef hipFloatComplex hipComplex;

// A quotient scales by the divisor's size first, so that its square neither overflows nor vanishes.
#define HIP_RT_COMPLEX(Z, T, f)                                                                   \
  inline Z make_##Z(T real, T imaginary) { return {real, imaginary}; }                            \
  inline T hipCreal##f(Z z) { return z.x; }                                                       \
  inline T hipCimag##f(Z z) { return z.y; }                                                       \
  inline Z hipConj##f(Z z) { return {z.x, -z.y}; }                                                \
  inline T hipCsqabs##f(Z z) { return z.x * z.x + z.y * z.y; }                                    \
  inline T hipCabs##f(Z z) { return hypot##f(z.x, z.y); }                                         \
  inline Z hipCadd##f(Z a, Z b) { return {a.x + b.x, a.y + b.y}; }                                \
  inline Z hipCsub##f(Z a, Z b) { return {a.x - b.x, a.y - b.y}; }                                \
  inline Z hipCmul##f(Z a, Z b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }        \
  inline Z hipCfma##f(Z a, Z b, Z c) { return hipCadd##f(hipCmul##f(a, b), c); }                  \
  inline Z hipCdiv##f(Z a, Z b) {                                                                 \
    const T size = fmax##f(fabs##f(b.x), fabs##f(b.y));                                           \
    const Z unit = {b.x / size, -b.y / size}, top = hipCmul##f({a.x / size, a.y / size}, unit);   \
    return {top.x / hipCsqabs##f(unit), top.y / hipCsqabs##f(unit)};                              \
  }
HIP_RT_COMPLEX(hipFloatComplex, float, f)
HIP_RT_COMPLEX(hipDoubleComplex, double, )
#undef HIP_RT_COMPLEX

inline hipComplex make_hipComplex(float real, float imaginary) { return {real, imaginary}; }
inline hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex z) { return {float(z.x), float(z.y)}; }
inline hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex z) { return {z.x, z.y}; }
