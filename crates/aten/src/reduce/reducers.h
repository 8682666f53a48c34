// The arithmetic of each reduction on the GPU.
//
// A reducer has a `State`, its `identity()`, a `merge` that associates and commutes, and `finish`.
// `absorb` takes a few elements from registers, which come after those that the state has seen.
// `parameter` is the one number that the host gives it.
#pragma once

#include "aten/collective.h"

namespace reducers {

using namespace aten;

// What elements become as they are read, and what their sums and products are.
using Wide = Conditional<is_floating<T>, OpMath<T>, Conditional<sizeof(T) == 8, int64_t, int>>;
using Total = Conditional<is_floating<T>, OpMath<T>, uint64_t>;

// Elements at the positions `first`, `first + step` and so on.
template <int N> struct Batch {
  Array<Wide, N> values;
  int64_t first, step;
};

template <int From, int To, class Lift, class Merge> ATEN_INLINE auto pairwise(Lift lift, Merge merge) {
  if constexpr (To - From == 1) {
    return lift(From);
  } else {
    constexpr int middle = (From + To) / 2;
    return merge(pairwise<From, middle>(lift, merge), pairwise<middle, To>(lift, merge));
  }
}

// The base of a reducer whose state is one number, to which it can `lift` an element.
template <class Self, class Number> struct Fold {
  using State = Number;
  double parameter;

  template <int N> ATEN_INLINE State absorb(State state, const Batch<N>& batch) const {
    const Self& self = static_cast<const Self&>(*this);
    const auto lift = [&](int i) { return self.lift(batch.values[i]); };
    return Self::merge(state, pairwise<0, N>(lift, [](State a, State b) { return Self::merge(a, b); }));
  }
  ATEN_INLINE State lift(Wide x) const { return x; }
  ATEN_INLINE State finish(State state) const { return state; }
};

template <class Self, class Number> struct Additive : Fold<Self, Number> {
  static ATEN_INLINE Number identity() { return 0; }
  static ATEN_INLINE Number merge(Number a, Number b) { return a + b; }
};

// `parameter` divides a sum of floats.
struct SumOver : Additive<SumOver, Total> {
  ATEN_INLINE State finish(State sum) const {
    return is_floating<T> && parameter != 1 ? sum / State(parameter) : sum;
  }
};

struct Product : Fold<Product, Total> {
  static ATEN_INLINE State identity() { return 1; }
  static ATEN_INLINE State merge(State a, State b) { return a * b; }
};

// A positive `parameter` is a threshold, and the result whether the count reaches it.
struct Count : Additive<Count, int64_t> {
  template <int N> ATEN_INLINE State absorb(State count, const Batch<N>& batch) const {
    return count + pairwise<0, N>([&](int i) { return int(batch.values[i] != 0); }, Sum{});
  }
  ATEN_INLINE State finish(State count) const { return parameter > 0 ? count >= State(parameter) : count; }
};

// Whether `a` is strictly better than `b`. NaN is both the greatest and the least.
template <bool Greatest> ATEN_INLINE bool beats(Wide a, Wide b) {
  return !(Greatest ? a <= b : a >= b) && !is_nan(b);
}

// The greatest or the least element, and its first position. Memory is slower than keeping that, so
// this also serves where only the element is wanted.
template <bool Greatest> struct Best {
  struct State {
    Wide value;
    int64_t position;
  };
  double parameter;

  // If no element beats this, they are all equal, and the first is the answer.
  static ATEN_INLINE State identity() { return {Greatest ? lowest<Wide>() : highest<Wide>(), 0}; }
  static ATEN_INLINE State merge(State a, State b) {
    if (beats<Greatest>(a.value, b.value)) return a;
    return beats<Greatest>(b.value, a.value) || b.position < a.position ? b : a;
  }
  template <int N> ATEN_INLINE State absorb(State state, const Batch<N>& batch) const {
    int winner = -1;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (beats<Greatest>(batch.values[i], state.value)) state.value = batch.values[i], winner = i;
    }
    if (winner >= 0) state.position = batch.first + winner * batch.step;
    return state;
  }
  ATEN_INLINE Wide finish(State state) const { return state.value; }
};

// The rest are for floats.
using Real = Conditional<is_same<T, double>, double, float>;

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

// For states that have seen equally many elements. Knowing that, the compiler keeps one count.
template <class State, int N> ATEN_INLINE void share_count(Array<State, N>&) {}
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

struct LogSumExp {
  // The greatest element, and the sum of the exponentials relative to it.
  struct State {
    Real top, sum;
  };
  double parameter;

  // An infinity is as good as itself.
  static ATEN_INLINE Real relative(Real x, Real top) { return exp(x == top ? 0 : x - top); }

  static ATEN_INLINE State identity() { return {lowest<Real>(), 0}; }
  static ATEN_INLINE State merge(State a, State b) {
    const State high = b.top > a.top ? b : a, low = b.top > a.top ? a : b;
    return {high.top, high.sum + low.sum * relative(low.top, high.top)};
  }
  template <int N> ATEN_INLINE State absorb(State state, const Batch<N>& batch) const {
    const Real top = pairwise<0, N>([&](int i) { return Real(batch.values[i]); }, Max{});
    return merge(state, {top, pairwise<0, N>([&](int i) { return relative(batch.values[i], top); }, Sum{})});
  }
  ATEN_INLINE Real finish(State state) const { return state.top + log(state.sum); }
};

template <class Reducer> constexpr bool has_position = false;
template <bool Greatest> constexpr bool has_position<Best<Greatest>> = true;

}  // namespace reducers
