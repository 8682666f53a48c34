// Poisson counts, by the three methods that cuRAND uses, and with its roundings.
#include "aten/common.h"
#include "c10/fault.h"
#include "philox/philox.h"

#ifdef __CUDA_ARCH__
#define APPROXIMATE(name, instruction, portable)                   \
  ATEN_INLINE float name(float x) {                                \
    asm(instruction ".approx.ftz.f32 %0, %0;" : "+f"(x));          \
    return x;                                                      \
  }
#else
#define APPROXIMATE(name, instruction, portable) \
  ATEN_INLINE float name(float x) { return portable; }
#endif
APPROXIMATE(fast_exp2, "ex2", exp2f(x))
APPROXIMATE(fast_rsqrt, "rsqrt", rsqrt(double(x)))
APPROXIMATE(fast_inverse, "rcp", 1 / x)

ATEN_INLINE float fast_log(float x) { return philox::detail::log2(x) * M_LN2; }
ATEN_INLINE float fast_exp(float x) { return fast_exp2(x * M_LOG2E); }

// Knuth's method: how many uniform factors keep e^rate above 1.
ATEN_INLINE uint32_t by_multiplication(philox::Engine& engine, float rate) {
  uint32_t count = 0;
  for (float product = expf(rate); (product *= philox::unit(engine.next())) > 1;) ++count;
  return count;
}

// Rejection from a distribution whose cumulative function is a squared logistic curve.
ATEN_INLINE uint32_t by_rejection(philox::Engine& engine, float rate) {
  const float slope = fmaf(fast_rsqrt(rate - 0.124009795f), 1.4324803f, 0.00025361075f);
  const float shift = fmaf(fast_rsqrt(rate - 1.9738116f), 0.21096735f, 0.9420173f);
  const auto cumulative = [&](float x) {
    const float root = 1 + fast_exp(fmaf(slope, rate - x, -shift));
    return fast_inverse(root * root);
  };
  for (;;) {
    const float place = philox::unit(engine.next()), height = philox::unit(engine.next());
    const float x = floorf(fmaf(shift + fast_log(fast_rsqrt(place) - 1), -fast_inverse(slope), rate));
    const float hat = (cumulative(x + 1) - cumulative(x)) * 1.3f;
    if (!(x >= 0 && hat >= 1e-20f)) continue;
    const float log_factorial = lgamma(double(x) + 1);
    if (height * hat < fast_exp(fmaf(x, fast_log(rate), -rate) - log_factorial)) return x;
  }
}

// The nearest whole number to a normal of the same mean and variance.
ATEN_INLINE uint32_t by_normal(philox::Block words, double rate) {
  double normals[2];
  philox::normals(words, normals);
  return __double2uint_rz(fma(sqrt(rate), normals[0], rate) + 0.5);
}

extern "C" __global__ void poisson(T* out, const T* rates, int64_t count, philox::Reservation reserved,
                                   c10::Fault* fault) {
  for (int64_t i = aten::thread_index(); i < count; i += aten::thread_count()) {
    const double rate = aten::convert<double>(rates[i]);
    philox::Engine engine(reserved, i);
    uint32_t drawn = 0;
    if (!(rate >= 0 && rate < INFINITY)) {
      c10::report(fault, "poisson: rates must be finite and at least 0, and element {} is not", i);
    } else if (rate < 64) {
      drawn = by_multiplication(engine, rate);
    } else if (rate <= 4000) {
      drawn = by_rejection(engine, rate);
    } else {
      drawn = by_normal(reserved.start()(i), rate);
    }
    out[i] = T(aten::OpMath<T>(drawn));
  }
}
