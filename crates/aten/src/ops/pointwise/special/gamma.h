// The GPU's side of `gamma.rs`, which explains these functions.

constexpr int BERNOULLI_NUMBERS = 8;

// The Bernoulli number of the index 2j + 2.
ATEN_INLINE double bernoulli(int j) {
  const double numbers[BERNOULLI_NUMBERS] = {1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                             5. / 66, -691. / 2730, 7. / 6,  -3617. / 510};
  return numbers[j];
}

static __device__ __noinline__ double psi(double x) {
  double sum = 0, series = 0;
  if (x < 0) {
    if (x == ::trunc(x)) return NAN;
    sum = -M_PI / ::tan(M_PI * (x - ::round(x)));
    x = 1 - x;
  }
  for (; x < 10; x += 1) sum -= 1 / x;
#pragma unroll
  for (int j = BERNOULLI_NUMBERS - 1; j >= 0; --j) series = (series + bernoulli(j) / (2 * j + 2)) / (x * x);
  return sum + ::log(x) - 0.5 / x - series;
}

static __device__ __noinline__ double power_sum(double s, double q) {
  double sum = 0, term = ::pow(q, -s);
  while (q < s + 10) {
    if (term <= sum * 1e-17 || term == INFINITY) return sum + term;
    sum += term, q += 1;
    term = ::pow(q, -s);
  }
  double factor = term * s / (2 * q);
  sum += ::pow(q, 1 - s) / (s - 1) + term / 2;
#pragma unroll
  for (int j = 0; j < BERNOULLI_NUMBERS; ++j) {
    const int k = 2 * j + 2;
    sum += bernoulli(j) * factor;
    factor *= (s + k - 1) / q * ((s + k) / q) / ((k + 1) * (k + 2));
  }
  return sum;
}

static __device__ __noinline__ double hurwitz(double s, double q) {
  if (s < 1) return NAN;
  if (s == 1 || (q <= 0 && q == ::floor(q))) return INFINITY;
  if (!(q < 0)) return power_sum(s, q);
  if (s != ::floor(s)) return NAN;
  const double sign = ::fmod(s, 2.0) == 0 ? 1 : -1;
  return power_sum(s, q - ::floor(q)) + sign * (power_sum(s, ::ceil(q) - q) - power_sum(s, 1 - q));
}

static __device__ __noinline__ double psi_derivative(double x, double n) {
  if (n == 1 && x < 0) {
    const double root = M_PI / ::sin(M_PI * x);
    return root * root - power_sum(2, 1 - x);
  }
  return (::fmod(n, 2.0) == 0 ? -1 : 1) * ::tgamma(n + 1) * hurwitz(n + 1, x);
}
