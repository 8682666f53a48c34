// Complex numbers, with the operators and the functions of real ones, so that one scalar function
// serves both. `cpu/complex.rs` has the same functions for the CPU.
#pragma once

#include "aten/common.h"

namespace aten {

template <class R> struct alignas(8) Complex {
  R re, im;

  Complex() = default;
  ATEN_INLINE Complex(R re, R im = 0) : re(re), im(im) {}

  friend ATEN_INLINE bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend ATEN_INLINE bool operator!=(Complex a, Complex b) { return !(a == b); }
  friend ATEN_INLINE Complex operator-(Complex z) { return {-z.re, -z.im}; }
  friend ATEN_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend ATEN_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend ATEN_INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  // Smith's method, which does not square the divisor's parts and so does not overflow early.
  friend ATEN_INLINE Complex operator/(Complex a, Complex b) {
    if (b.re == 0 && b.im == 0) return {a.re / ::fabs(b.re), a.im / ::fabs(b.im)};
    if (::fabs(b.re) >= ::fabs(b.im)) {
      const R ratio = b.im / b.re, length = b.re + b.im * ratio;
      return {(a.re + a.im * ratio) / length, (a.im - a.re * ratio) / length};
    }
    const R ratio = b.re / b.im, length = b.im + b.re * ratio;
    return {(a.re * ratio + a.im) / length, (a.im * ratio - a.re) / length};
  }

  ATEN_INLINE Complex conj() const { return {re, -im}; }
  ATEN_INLINE Complex times(R factor) const { return {re * factor, im * factor}; }
  ATEN_INLINE Complex times_i() const { return {-im, re}; }
  ATEN_INLINE Complex over_i() const { return {im, -re}; }
};

template <class R> constexpr bool is_floating<Complex<R>> = true;

// A product that is zero if `factor` is, even where `size` has overflowed.
template <class R> ATEN_INLINE R scaled(R size, R factor) {
  return factor * (factor == 0 && ::fabs(size) == INFINITY ? ::copysign(R(1), size) : size);
}

}  // namespace aten

#define NUMBER aten::Complex<R>
#define OVERLOAD template <class R> ATEN_INLINE NUMBER

OVERLOAD fma(NUMBER a, NUMBER b, NUMBER c) { return a * b + c; }

OVERLOAD exp(NUMBER z) {
  const R size = ::exp(z.re);
  return {aten::scaled(size, ::cos(z.im)), aten::scaled(size, ::sin(z.im))};
}
OVERLOAD exp2(NUMBER z) { return ::exp(z.times(R(0.693147180559945309417))); }
OVERLOAD expm1(NUMBER z) {
  const R half = ::sin(z.im / 2);
  return {::expm1(z.re) * ::cos(z.im) - 2 * half * half, aten::scaled(::exp(z.re), ::sin(z.im))};
}

OVERLOAD log(NUMBER z) { return {::log(::hypot(z.re, z.im)), ::atan2(z.im, z.re)}; }
OVERLOAD log2(NUMBER z) { return ::log(z).times(R(1.442695040888963407360)); }
OVERLOAD log10(NUMBER z) { return ::log(z).times(R(0.434294481903251827651)); }
OVERLOAD log1p(NUMBER z) {
  if (!(::fabs(z.re) < R(0.5) && ::fabs(z.im) < R(0.5))) return ::log(NUMBER(1 + z.re, z.im));
  return {::log1p(z.re * (2 + z.re) + z.im * z.im) / 2, ::atan2(z.im, 1 + z.re)};
}

OVERLOAD sqrt(NUMBER z) {
  if (::fabs(z.im) == INFINITY || z == 0) return {::fabs(z.im), z.im};
  // The greater part of the root comes from a sum with no cancellation.
  const R greater = ::sqrt(::fabs(z.re) / 2 + ::hypot(z.re, z.im) / 2), less = ::fabs(z.im) / (2 * greater);
  return {z.re >= 0 ? greater : less, ::copysign(z.re >= 0 ? less : greater, z.im)};
}
OVERLOAD rsqrt(NUMBER z) { return 1 / ::sqrt(z); }
OVERLOAD pow(NUMBER base, NUMBER exponent) {
  if (exponent == 0) return 1;
  if (base == 0 && exponent.re > 0) return 0;
  return ::exp(exponent * ::log(base));
}

OVERLOAD sinh(NUMBER z) { return {aten::scaled(::sinh(z.re), ::cos(z.im)), aten::scaled(::cosh(z.re), ::sin(z.im))}; }
OVERLOAD cosh(NUMBER z) { return {aten::scaled(::cosh(z.re), ::cos(z.im)), aten::scaled(::sinh(z.re), ::sin(z.im))}; }
OVERLOAD tanh(NUMBER z) {
  const R sine = ::sin(z.im), cosine = ::cos(z.im);
  if (::fabs(z.re) > 20) return {::copysign(R(1), z.re), 4 * sine * cosine * ::exp(-2 * ::fabs(z.re))};
  const R rise = ::sinh(z.re), divisor = rise * rise + cosine * cosine;
  return {rise * ::cosh(z.re) / divisor, sine * cosine / divisor};
}
OVERLOAD sin(NUMBER z) { return ::sinh(z.times_i()).over_i(); }
OVERLOAD cos(NUMBER z) { return ::cosh(z.times_i()); }
OVERLOAD tan(NUMBER z) { return ::tanh(z.times_i()).over_i(); }

// These follow Kahan's "Branch cuts for complex elementary functions".
OVERLOAD asin(NUMBER z) {
  const NUMBER a = ::sqrt(NUMBER(1 - z.re, -z.im)), b = ::sqrt(NUMBER(1 + z.re, z.im));
  return {::atan2(z.re, (a * b).re), ::asinh((a.conj() * b).im)};
}
OVERLOAD acos(NUMBER z) {
  const NUMBER a = ::sqrt(NUMBER(1 - z.re, -z.im)), b = ::sqrt(NUMBER(1 + z.re, z.im));
  return {2 * ::atan2(a.re, b.re), ::asinh((b.conj() * a).im)};
}
OVERLOAD asinh(NUMBER z) { return ::asin(z.times_i()).over_i(); }
OVERLOAD acosh(NUMBER z) {
  const NUMBER angle = ::acos(z);
  return {::fabs(angle.im), ::copysign(angle.re, z.im)};
}
OVERLOAD atanh(NUMBER z) { return (::log1p(z) - ::log1p(-z)).times(R(0.5)); }
OVERLOAD atan(NUMBER z) { return ::atanh(z.times_i()).over_i(); }

#undef OVERLOAD
#undef NUMBER
