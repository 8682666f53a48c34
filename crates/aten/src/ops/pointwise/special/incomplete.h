// The GPU's side of `incomplete.rs`, which explains these functions.

ATEN_INLINE double series(double a, double x) {
  double sum = 1, term = 1;
  for (double k = 1; term > sum * 1e-17; k += 1) sum += term *= x / (a + k);
  return sum / a;
}

ATEN_INLINE double fraction(double a, double x) {
  double value = 1 / (x + 1 - a), numerators = INFINITY, denominators = x + 1 - a;
  for (double k = 1; k < 10000; k += 1) {
    const double top = k * (a - k), bottom = x + 2 * k + 1 - a;
    numerators = bottom + top / numerators, denominators = bottom + top / denominators;
    const double ratio = numerators / denominators;
    value *= ratio;
    if (::fabs(ratio - 1) <= DBL_EPSILON) break;
  }
  return value;
}

ATEN_INLINE double nearly_normal(double a, double x, bool above) {
  const double excess = ::fmin(::fmax((x - a) / a, -0.9), 2.0);
  const double eta = ::copysign(::sqrt(2 * ::fmax(excess - ::log1p(excess), 0.0)), excess);
  const double first = (((eta / 2835 + 1. / 864) * eta - 2. / 135) * eta + 1. / 12) * eta;
  const double second = (eta / 378 - 1. / 288) * eta - 1. / 540;
  const double rest = (first - 1. / 3 + second / a) * ::exp(-a * eta * eta / 2) / ::sqrt(2 * M_PI * a);
  const double side = above ? 1 : -1;
  return ::erfc(side * eta * ::sqrt(a / 2)) / 2 + side * rest;
}

static __device__ __noinline__ double share(double a, double x, bool above) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == INFINITY))) return NAN;
  if (a == 0 || x == INFINITY) return !above;
  if (a == INFINITY || x == 0) return above;
  if (a > 1e5) return nearly_normal(a, x, above);
  const bool found_above = x >= a + 1;
  const double factor = ::exp(a * ::log(x) - x - ::lgamma(a));
  const double found = ::fmin(factor * (found_above ? fraction(a, x) : series(a, x)), 1.0);
  return found_above == above ? found : 1 - found;
}
