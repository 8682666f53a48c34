// The GPU's side of `polynomials.rs`, which explains these functions and numbers the families.

constexpr int FIRST_SHIFTED = 4, FIRST_RECURRING = 8;

ATEN_INLINE double chebyshev(double x, int64_t n, int kind) {
  const double square = (x - 1) * (x + 1);
  double t = x, u = 1;
  for (int bit = 62 - __clzll(n); bit >= 0; --bit) {
    const double t2 = t * t + square * u * u, u2 = 2 * t * u;
    const bool is_odd = n >> bit & 1;
    t = is_odd ? t2 * x + square * u2 : t2;
    u = is_odd ? t2 + u2 * x : u2;
  }
  return kind == 0 ? t : t + u * (x + (kind == 1 ? 0 : kind == 2 ? -1 : 1));
}

ATEN_INLINE double recur(double x, int n, int kind) {
  double before = 0, now = 1;
  for (int k = 0; k < n && now == now; ++k) {
    const double factor = kind < 2 ? x : kind == 2 ? 2 * k + 1 - x : (2 * k + 1) * x;
    const double next = factor * now - k * before;
    before = now;
    now = kind == 0 ? 2 * next : kind == 1 ? next : next / (k + 1);
  }
  return now;
}

static __device__ __noinline__ double evaluate(double x, double n, int family) {
  if (!(n > 0)) return n == 0;
  if (family >= FIRST_RECURRING) return n > 0x1p20 ? NAN : recur(x, int(n), family - FIRST_RECURRING);
  if (n > 0x1p53) return NAN;
  return chebyshev(family < FIRST_SHIFTED ? x : 2 * x - 1, int64_t(n), family % FIRST_SHIFTED);
}
