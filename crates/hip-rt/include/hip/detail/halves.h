// The rest of the functions on 16-bit floats, for kernels in a program.
#pragma once

#include <hip/hip_runtime.h>

namespace hip_rt {

// The bits of a 16-bit number, and of a pair.
template <class Number> struct Raw16 {
  unsigned short x;

  Raw16() = default;
  constexpr Raw16(unsigned short bits) : x(bits) {}
  Raw16(Number value) : x(value.bits) {}
  operator Number() const { return Number::from_bits(x); }
};

template <class Pair> struct alignas(4) Raw16Pair {
  unsigned short x, y;

  Raw16Pair() = default;
  constexpr Raw16Pair(unsigned short x, unsigned short y) : x(x), y(y) {}
  Raw16Pair(Pair pair) : x(pair.x.bits), y(pair.y.bits) {}
  operator Pair() const { return {decltype(Pair::x)::from_bits(x), decltype(Pair::y)::from_bits(y)}; }
};

// Rounds towards zero, or to the side that the sign of `side` names.
template <class Number> Number narrow_towards(int side, long double value) {
  const Number near = double(value);
  const long double size = fabsl(value), got = fabsf(near);
  const bool outwards = side * value > 0;
  return Number::from_bits(near.bits + (outwards && got < size) - (!outwards && got > size));
}

#define HIP_RT_ONE template <class F> Float16<F>
#define HIP_RT_TWO template <class F> Float16Pair<F>

// Each comparison also has a form that NaN passes, and forms for pairs: for each half, and for both.
#define HIP_RT_FOR_PAIRS(name)                                                                   \
  HIP_RT_TWO __h##name##2(Float16Pair<F> a, Float16Pair<F> b) {                                  \
    return {float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))};                             \
  }                                                                                              \
  template <class F> bool __hb##name##2(Float16Pair<F> a, Float16Pair<F> b) {                    \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y);                                           \
  }
#define HIP_RT_COMPARISON(name, opposite)                                                         \
  template <class F> bool __h##name##u(Float16<F> a, Float16<F> b) { return !__h##opposite(a, b); } \
  HIP_RT_FOR_PAIRS(name) HIP_RT_FOR_PAIRS(name##u)
HIP_RT_COMPARISON(eq, ne) HIP_RT_COMPARISON(ne, eq) HIP_RT_COMPARISON(lt, ge)
HIP_RT_COMPARISON(le, gt) HIP_RT_COMPARISON(gt, le) HIP_RT_COMPARISON(ge, lt)
#undef HIP_RT_COMPARISON
#undef HIP_RT_FOR_PAIRS

// As on AMD, it is 1 for either infinity.
template <class F> int __hisinf(Float16<F> a) { return fabsf(a) == INFINITY; }
HIP_RT_ONE __hmax_nan(Float16<F> a, Float16<F> b) { return __hisnan(a) || a > b ? a : b; }
HIP_RT_ONE __hmin_nan(Float16<F> a, Float16<F> b) { return __hisnan(a) || a < b ? a : b; }
HIP_RT_ONE __hadd_sat(Float16<F> a, Float16<F> b) { return __saturatef(a + b); }
HIP_RT_ONE __hsub_sat(Float16<F> a, Float16<F> b) { return __saturatef(a - b); }
HIP_RT_ONE __hmul_sat(Float16<F> a, Float16<F> b) { return __saturatef(a * b); }
HIP_RT_ONE __hfma_sat(Float16<F> a, Float16<F> b, Float16<F> c) { return __saturatef(__hfma(a, b, c)); }

#define HIP_RT_UNARY(name, each) HIP_RT_TWO name(Float16Pair<F> a) { return {each(a.x), each(a.y)}; }
#define HIP_RT_BINARY(name, each) \
  HIP_RT_TWO name(Float16Pair<F> a, Float16Pair<F> b) { return {each(a.x, b.x), each(a.y, b.y)}; }
HIP_RT_UNARY(__habs2, __habs) HIP_RT_UNARY(__hneg2, __hneg) HIP_RT_UNARY(operator-, __hneg)
HIP_RT_UNARY(__hisnan2, __hisnan) HIP_RT_UNARY(__hisinf2, __hisinf)
HIP_RT_BINARY(__h2div, __hdiv) HIP_RT_BINARY(__hmax2, __hmax) HIP_RT_BINARY(__hmin2, __hmin)
HIP_RT_BINARY(__hadd2_sat, __hadd_sat) HIP_RT_BINARY(__hsub2_sat, __hsub_sat) HIP_RT_BINARY(__hmul2_sat, __hmul_sat)
#undef HIP_RT_UNARY
#undef HIP_RT_BINARY
HIP_RT_TWO __hfma2_sat(Float16Pair<F> a, Float16Pair<F> b, Float16Pair<F> c) {
  return {__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y)};
}
HIP_RT_TWO __lowhigh2highlow(Float16Pair<F> a) { return {a.y, a.x}; }

#define HIP_RT_ASSIGNMENT(op) \
  template <class F> Float16Pair<F>& operator op##=(Float16Pair<F>& a, Float16Pair<F> b) { return a = a op b; }
HIP_RT_ASSIGNMENT(+) HIP_RT_ASSIGNMENT(-) HIP_RT_ASSIGNMENT(*) HIP_RT_ASSIGNMENT(/)
#undef HIP_RT_ASSIGNMENT

// A comparison of pairs holds if it does for both halves.
#define HIP_RT_BOTH(op, name) \
  template <class F> bool operator op(Float16Pair<F> a, Float16Pair<F> b) { return name(a, b); }
HIP_RT_BOTH(==, __hbeq2) HIP_RT_BOTH(!=, !__hbeq2) HIP_RT_BOTH(<, __hblt2)
HIP_RT_BOTH(<=, __hble2) HIP_RT_BOTH(>, __hbgt2) HIP_RT_BOTH(>=, __hbge2)
#undef HIP_RT_BOTH

#define HIP_RT_STEP(step, op)                                                                        \
  template <class F> Float16<F>& operator step(Float16<F>& a) { return a op 1; }                     \
  template <class F> Float16Pair<F>& operator step(Float16Pair<F>& a) { return step a.x, step a.y, a; } \
  HIP_RT_ONE operator step(Float16<F>& a, int) { const auto old = a; return step a, old; }           \
  HIP_RT_TWO operator step(Float16Pair<F>& a, int) { const auto old = a; return step a, old; }
HIP_RT_STEP(++, +=) HIP_RT_STEP(--, -=)
#undef HIP_RT_STEP
#undef HIP_RT_ONE
#undef HIP_RT_TWO

}  // namespace hip_rt

// The kernel language has the commonest conversions, which are not templates and so are preferred.
#define HIP_RT_NARROW(name, One, from, From)                                                                  \
  template <int = 0> One __##from##2##name##_rn(From x) { return x; }                                         \
  template <int = 0> One __##from##2##name##_rz(From x) { return hip_rt::narrow_towards<One>(0, x); }         \
  template <int = 0> One __##from##2##name##_rd(From x) { return hip_rt::narrow_towards<One>(-1, x); }        \
  template <int = 0> One __##from##2##name##_ru(From x) { return hip_rt::narrow_towards<One>(1, x); }
#define HIP_RT_INTEGER(name, One, to, Int)                                                       \
  HIP_RT_NARROW(name, One, to, Int)                                                              \
  template <int = 0> Int __##name##2##to##_rn(One x) { return hip_rt::saturate<Int>(rintf(x)); } \
  template <int = 0> Int __##name##2##to##_rz(One x) { return hip_rt::saturate<Int>(truncf(x)); } \
  template <int = 0> Int __##name##2##to##_rd(One x) { return hip_rt::saturate<Int>(floorf(x)); } \
  template <int = 0> Int __##name##2##to##_ru(One x) { return hip_rt::saturate<Int>(ceilf(x)); }
#define HIP_RT_CONVERSIONS(name, One, Two)                                                            \
  HIP_RT_NARROW(name, One, float, float)                                                              \
  HIP_RT_INTEGER(name, One, short, short) HIP_RT_INTEGER(name, One, ushort, unsigned short)           \
  HIP_RT_INTEGER(name, One, int, int) HIP_RT_INTEGER(name, One, uint, unsigned)                       \
  HIP_RT_INTEGER(name, One, ll, long long) HIP_RT_INTEGER(name, One, ull, unsigned long long)         \
  inline Two __low2##name##2(Two a) { return {a.x, a.x}; }                                            \
  inline Two __high2##name##2(Two a) { return {a.y, a.y}; }                                           \
  inline Two __lows2##name##2(Two a, Two b) { return {a.x, b.x}; }                                    \
  inline Two __highs2##name##2(Two a, Two b) { return {a.y, b.y}; }                                   \
  using One##_raw = hip_rt::Raw16<One>;                                                               \
  using Two##_raw = hip_rt::Raw16Pair<Two>;
HIP_RT_CONVERSIONS(half, __half, __half2)
HIP_RT_CONVERSIONS(bfloat16, __hip_bfloat16, __hip_bfloat162)
#undef HIP_RT_CONVERSIONS
#undef HIP_RT_INTEGER
#undef HIP_RT_NARROW

#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3f80)

// The functions above and in the kernel language are templates, to which no argument converts. These
// are chosen where one has to.
#define HIP_RT_ONE(name, T) inline auto name(T a) { return hip_rt::name(a); }
#define HIP_RT_TWO(name, T) inline auto name(T a, T b) { return hip_rt::name(a, b); }
#define HIP_RT_THREE(name, T) inline auto name(T a, T b, T c) { return hip_rt::name(a, b, c); }
#define HIP_RT_BOTH(count, name) HIP_RT_##count(name, __half) HIP_RT_##count(name##2, __half2)
#define HIP_RT_CLAMPED(count, name) \
  HIP_RT_BOTH(count, name) HIP_RT_##count(name##_sat, __half) HIP_RT_##count(name##2_sat, __half2)
#define HIP_RT_MATH(name) HIP_RT_ONE(h##name, __half) HIP_RT_ONE(h2##name, __half2)
#define HIP_RT_TEST(name) HIP_RT_BOTH(TWO, __h##name) HIP_RT_TWO(__hb##name##2, __half2)
HIP_RT_BOTH(ONE, __habs) HIP_RT_BOTH(ONE, __hneg) HIP_RT_BOTH(ONE, __hisinf) HIP_RT_BOTH(ONE, __hisnan)
HIP_RT_BOTH(TWO, __hmax) HIP_RT_BOTH(TWO, __hmin) HIP_RT_BOTH(TWO, __hdiv) HIP_RT_TWO(__h2div, __half2)
HIP_RT_TWO(__hmax_nan, __half) HIP_RT_TWO(__hmin_nan, __half)
HIP_RT_CLAMPED(TWO, __hadd) HIP_RT_CLAMPED(TWO, __hsub) HIP_RT_CLAMPED(TWO, __hmul) HIP_RT_CLAMPED(THREE, __hfma)
HIP_RT_MATH(sqrt) HIP_RT_MATH(rsqrt) HIP_RT_MATH(rcp) HIP_RT_MATH(exp) HIP_RT_MATH(exp2) HIP_RT_MATH(exp10)
HIP_RT_MATH(log) HIP_RT_MATH(log2) HIP_RT_MATH(log10) HIP_RT_MATH(sin) HIP_RT_MATH(cos)
HIP_RT_MATH(floor) HIP_RT_MATH(ceil) HIP_RT_MATH(trunc) HIP_RT_MATH(rint)
HIP_RT_TEST(eq) HIP_RT_TEST(ne) HIP_RT_TEST(lt) HIP_RT_TEST(le) HIP_RT_TEST(gt) HIP_RT_TEST(ge)
HIP_RT_TEST(equ) HIP_RT_TEST(neu) HIP_RT_TEST(ltu) HIP_RT_TEST(leu) HIP_RT_TEST(gtu) HIP_RT_TEST(geu)
#undef HIP_RT_ONE
#undef HIP_RT_TWO
#undef HIP_RT_THREE
#undef HIP_RT_BOTH
#undef HIP_RT_CLAMPED
#undef HIP_RT_MATH
#undef HIP_RT_TEST

inline float amd_mixed_dot(__half2 a, __half2 b, float sum, bool clamp) {
  sum += float(a.x) * float(b.x) + float(a.y) * float(b.y);
  return clamp ? __saturatef(sum) : sum;
}
