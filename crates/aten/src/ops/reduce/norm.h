// The GPU's reducers for vector norms. See gpu/reducer.h.

struct Norm1 : Additive<Norm1, Real> {
  ATEN_INLINE Real lift(Real x) const { return fabs(x); }
};

// The base of a norm that sums a `power` of each element. The powers of floats can leave float's
// range where their norm does not, so they are summed in double. Since that is slow on most GPUs, a
// batch is first tried in float.
template <class Self> struct Powers : Additive<Self, double> {
  template <int N> ATEN_INLINE double absorb(double sum, const Batch<N>& batch) const {
    const Self& self = static_cast<const Self&>(*this);
    const Real quick = pairwise<0, N>([&](int i) { return self.power(Real(batch.values[i])); }, Sum{});
    if (is_same<Real, double> || (quick >= Real(0x1p-100) && quick <= FLT_MAX)) return sum + quick;
    const auto size = [&](int i) { return fabs(Real(batch.values[i])); };
    if (pairwise<0, N>(size, Sum{}) == 0) return sum + quick;
    // The elements queue up in registers, which cannot be indexed.
    Array<Wide, N> queue = batch.values;
#pragma unroll 1
    for (int i = 0; i < N; ++i) {
      sum += self.power(double(queue[0]));
#pragma unroll
      for (int next = 1; next < N; ++next) queue[next - 1] = queue[next];
    }
    return sum;
  }
};

struct Norm2 : Powers<Norm2> {
  template <class Number> ATEN_INLINE Number power(Number x) const { return x * x; }
  ATEN_INLINE Real finish(double sum) const { return sqrt(sum); }
};

template <bool Greatest> struct NormInfinity : Fold<NormInfinity<Greatest>, Real> {
  static ATEN_INLINE Real identity() { return Greatest ? 0 : highest<Real>(); }
  static ATEN_INLINE Real merge(Real a, Real b) { return Greatest ? Max{}(a, b) : Min{}(a, b); }
  ATEN_INLINE Real lift(Real x) const { return fabs(x); }
};

// `parameter` is the order. It is rounded alike for the powers and the root, which undoes them.
struct NormP : Powers<NormP> {
  template <class Number> ATEN_INLINE Number power(Number x) const { return pow(fabs(x), Number(Real(parameter))); }
  ATEN_INLINE Real finish(double sum) const { return pow(sum, 1 / double(Real(parameter))); }
};
