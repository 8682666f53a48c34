// The GPU's reducer for variances and standard deviations. See gpu/reducer.h.

// A power of two that is near the greatest of some floats. Measured in it, their squared distances
// stay within float's range, and no rounding changes. Float16 needs none, and double has none on
// the CPU either.
template <bool Needed = is_same<T, float> || is_same<T, __hip_bfloat16>> struct Unit {
  static ATEN_INLINE Unit least() { return {}; }
  static ATEN_INLINE Unit of(Real) { return {}; }
  ATEN_INLINE Unit or_greater(Unit) const { return {}; }
  ATEN_INLINE Real size() const { return 1; }
  ATEN_INLINE Real inverse() const { return 1; }
};
template <> struct Unit<true> {
  uint32_t bits;

  static ATEN_INLINE Unit least() { return {__float_as_uint(FLT_MIN)}; }
  // The bound keeps the inverse, and a batch's share of that, from being subnormal.
  static ATEN_INLINE Unit of(float top) { return {__float_as_uint(fminf(top, 0x1p120f)) & 0x7f800000}; }
  ATEN_INLINE Unit or_greater(Unit other) const { return {max(bits, other.bits)}; }
  ATEN_INLINE float size() const { return __uint_as_float(bits); }
  ATEN_INLINE float inverse() const { return __uint_as_float(0x7f000000 - bits); }
};

struct Moments {
  Real count, mean, squares;
};

// Moments that are measured in a unit, which as a base takes no room if it is empty.
struct Spread : Unit<> {
  Moments moments;

  ATEN_INLINE Moments in(Unit<> unit) const {
    const Real ratio = size() * unit.inverse();
    return {moments.count, moments.mean * ratio, moments.squares * ratio * ratio};
  }
};

template <int N> ATEN_INLINE void share_count(Array<Spread, N>& states) {
#pragma unroll
  for (int i = 1; i < N; ++i) states[i].moments.count = states[0].moments.count;
}

// `parameter` is the divisor. Merging the moments about each part's own mean avoids the
// cancellation that a sum of squares suffers.
template <bool Root> struct Variance {
  using State = Spread;
  double parameter;

  static ATEN_INLINE Moments join(Moments a, Moments b) {
    if (b.count == 0) return a;
    const Real count = a.count + b.count, gap = b.mean - a.mean, shift = gap * (b.count / count);
    return {count, a.mean + shift, a.squares + b.squares + shift * a.count * gap};
  }

  static ATEN_INLINE State identity() { return {Unit<>::least(), {0, 0, 0}}; }
  static ATEN_INLINE State merge(State a, State b) {
    const Unit<> unit = a.or_greater(b);
    return {unit, join(a.in(unit), b.in(unit))};
  }
  template <int N> ATEN_INLINE State absorb(State state, const Batch<N>& batch) const {
    const auto size = [&](int i) { return fabs(Real(batch.values[i])); };
    const Unit<> unit = state.or_greater(Unit<>::of(pairwise<0, N>(size, [](Real a, Real b) { return fmax(a, b); })));
    const Real scale = unit.inverse(), share = scale * (Real(1) / N);
    const Real mean = pairwise<0, N>([&](int i) { return batch.values[i] * share; }, Sum{});
    const auto square = [&](int i) {
      const Real distance = batch.values[i] * scale - mean;
      return distance * distance;
    };
    return {unit, join(state.in(unit), {N, mean, pairwise<0, N>(square, Sum{})})};
  }
  ATEN_INLINE Real finish(State state) const {
    const Real variance = state.moments.squares / Real(parameter);
    return (Root ? sqrt(variance) : variance * state.size()) * state.size();
  }
};
