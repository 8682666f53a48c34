// The rarer math functions and integer intrinsics, for kernels in a program.
#pragma once

#include <hip/detail/language.h>

namespace hip_rt {

template <class T> double length(int count, const T* parts) {
  double all = 0;
  for (int at = 0; at < count; ++at) all = hypot(all, parts[at]);
  return all;
}

// The modified Bessel function of order 0 or 1, by its series, whose terms all have one sign.
inline double bessel_i(int order, double x) {
  if (!(fabs(x) < 720)) return order ? x * INFINITY : fabs(x) * INFINITY;
  long double term = order ? x / 2.0L : 1, sum = 0;
  for (int k = 1; sum + term != sum; ++k) {
    sum += term;
    term *= x / 4.0L * x / (k * (k + order));
  }
  return order ? copysign(double(sum), x) : double(sum);
}

// exp(x * x) * erfc(x). From 25 on those leave a double's range, and the asymptotic series is exact.
inline double scaled_erfc(double x) {
  if (!(x >= 25)) return x < -27 ? INFINITY : double(expl(1.0L * x * x) * erfcl(x));
  double term = 1, sum = 0;
  for (int k = 1; k < 20; k += 2) sum += term, term *= -k / (2 * x * x);
  return sum * (M_2_SQRTPI / 2) / x;
}

}  // namespace hip_rt

#define HIP_RT_BOTH(name, parameters, result)              \
  inline double name parameters(double) { return result; } \
  inline float name##f parameters(float) { return result; }
#define HIP_RT_ONE(T) (T x)
#define HIP_RT_THREE(T) (T x, T y, T z)
#define HIP_RT_FOUR(T) (T x, T y, T z, T w)
#define HIP_RT_MANY(T) (int count, const T* parts)
#define HIP_RT_POWER(T) (T x, int n)
HIP_RT_BOTH(erfcx, HIP_RT_ONE, hip_rt::scaled_erfc(x))
HIP_RT_BOTH(cyl_bessel_i0, HIP_RT_ONE, hip_rt::bessel_i(0, x))
HIP_RT_BOTH(cyl_bessel_i1, HIP_RT_ONE, hip_rt::bessel_i(1, x))
HIP_RT_BOTH(rnorm3d, HIP_RT_THREE, 1 / norm3d(x, y, z))
HIP_RT_BOTH(norm4d, HIP_RT_FOUR, hypot(norm3d(x, y, z), w))
HIP_RT_BOTH(rnorm4d, HIP_RT_FOUR, 1 / norm4d(x, y, z, w))
HIP_RT_BOTH(norm, HIP_RT_MANY, hip_rt::length(count, parts))
HIP_RT_BOTH(rnorm, HIP_RT_MANY, 1 / hip_rt::length(count, parts))
HIP_RT_BOTH(powi, HIP_RT_POWER, pow(double(x), double(n)))
#undef HIP_RT_BOTH
#undef HIP_RT_ONE
#undef HIP_RT_THREE
#undef HIP_RT_FOUR
#undef HIP_RT_MANY
#undef HIP_RT_POWER

// Halves of sums that cannot overflow. Those with an r round up.
inline int __hadd(int x, int y) { return (0ll + x + y) >> 1; }
inline int __rhadd(int x, int y) { return (1ll + x + y) >> 1; }
inline unsigned __uhadd(unsigned x, unsigned y) { return (0ull + x + y) >> 1; }
inline unsigned __urhadd(unsigned x, unsigned y) { return (1ull + x + y) >> 1; }

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}

// The rest of HIP's operators on vectors.
#define HIP_RT_VECTOR template <class V, hip_rt::If<(hip_rt::Components<V>::count > 0)> = 0>
#define HIP_RT_OPERATOR(op)                                                                       \
  HIP_RT_VECTOR V& operator op##=(V& a, const V& b) {                                             \
    return hip_rt::pairwise(a, b, [](auto& x, auto y) { x op##= y; });                            \
  }                                                                                               \
  HIP_RT_VECTOR V& operator op##=(V& a, decltype(V::x) b) { return a op##= hip_rt::splat<V>(b); } \
  HIP_RT_VECTOR V operator op(V a, const V& b) { return a op##= b; }                              \
  HIP_RT_VECTOR V operator op(V a, decltype(V::x) b) { return a op##= b; }                        \
  HIP_RT_VECTOR V operator op(decltype(V::x) a, const V& b) { return hip_rt::splat<V>(a) op b; }
HIP_RT_OPERATOR(%) HIP_RT_OPERATOR(&) HIP_RT_OPERATOR(|) HIP_RT_OPERATOR(^)
HIP_RT_OPERATOR(<<) HIP_RT_OPERATOR(>>)
HIP_RT_VECTOR V operator~(V a) { return hip_rt::pairwise(a, a, [](auto& x, auto y) { x = ~y; }); }
HIP_RT_VECTOR V& operator++(V& a) { return a += 1; }
HIP_RT_VECTOR V& operator--(V& a) { return a -= 1; }
HIP_RT_VECTOR V operator++(V& a, int) { const V old = a; return ++a, old; }
HIP_RT_VECTOR V operator--(V& a, int) { const V old = a; return --a, old; }
HIP_RT_VECTOR bool operator==(const V& a, decltype(V::x) b) { return a == hip_rt::splat<V>(b); }
HIP_RT_VECTOR bool operator==(decltype(V::x) a, const V& b) { return b == a; }
HIP_RT_VECTOR bool operator!=(const V& a, decltype(V::x) b) { return !(a == b); }
HIP_RT_VECTOR bool operator!=(decltype(V::x) a, const V& b) { return !(b == a); }
#undef HIP_RT_OPERATOR
#undef HIP_RT_VECTOR
