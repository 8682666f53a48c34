// The GPU's side of `bessel.rs`, which explains these functions.

#ifdef __HIP_EMULATED__
// A GPU's math library declares these itself. Here they are the C library's.
extern "C" double j0(double) HIP_RT_NOTHROW, j1(double) HIP_RT_NOTHROW;
extern "C" double y0(double) HIP_RT_NOTHROW, y1(double) HIP_RT_NOTHROW;
#endif

static __device__ __noinline__ double scaled_i(int order, double x) {
  const double size = ::fabs(x);
  double sum = 1, term = 1;
  if (size < 20) {
    for (int k = 1; term > sum * 1e-17; ++k) sum += term *= x * x / (4 * k * (k + order));
    return sum * ::exp(-size) * (order == 0 ? 1 : x / 2);
  }
  for (int k = 1; k <= 24; ++k) sum += term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
  return ::copysign(sum / ::sqrt(2 * M_PI) / ::sqrt(size), order == 0 ? 1.0 : x);
}

static __device__ __noinline__ double unscaled_i(int order, double x) {
  const double root = ::exp(::fabs(x) / 2);
  if (root == INFINITY) return order == 0 ? root : ::copysign(root, x);
  return scaled_i(order, x) * root * root;
}

static __device__ __noinline__ double scaled_k(double order, double x) {
  if (!(x >= 0)) return NAN;
  if (x == INFINITY) return 0;
  if (x < 1e-9) return (1 + x) * (order == 0 ? M_LN2 - ::log(x) - 0.5772156649015329 : 1 / ::fabs(x));
  const double step = 0.25 / ::sqrt(1 + x / 6);
  double sum = 0.5, term = 1;
  for (int k = 1; term > sum * 1e-17; ++k) {
    const double sine = ::sinh(k * step / 2);
    sum += term = ::exp(-2 * (x * sine * sine)) * ::cosh(order * k * step);
  }
  return sum * step;
}

static __device__ __noinline__ double airy(double x) {
  const double zeta = 2. / 3 * ::fabs(x) * ::sqrt(::fabs(x));
  if (x > 1) {
    const double decay = ::exp(-zeta);
    return decay == 0 ? 0 : ::sqrt(x / 3) / M_PI * scaled_k(1. / 3, zeta) * decay;
  }
  double sum = 0;
  if (x > -7) {
    double even = 0.3550280538878172, odd = -0.2588194037928068 * x;
    for (int power = 3; power < 100; power += 3) {
      sum += even + odd;
      even *= x * x * x / (power * (power - 1));
      odd *= x * x * x / (power * (power + 1));
    }
    return sum;
  }
  double sine = ::sin(zeta - M_PI / 4), cosine = ::cos(zeta - M_PI / 4), term = 1;
  for (int k = 1; k <= 24; ++k) {
    sum += term * cosine;
    term *= (6 * k - 5) * (6 * k - 1) / (72 * k * zeta);
    const double turned = -cosine;
    cosine = sine, sine = turned;
  }
  return sum / ::sqrt(M_PI * ::sqrt(-x));
}
