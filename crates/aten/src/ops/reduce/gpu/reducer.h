// What a reducer is on the GPU, and the parts that it can be built from. A reduction's own text is
// included after this, inside the namespace `reducers`.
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
// What a reducer that takes only floats computes in.
using Real = Conditional<is_same<T, double>, double, float>;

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

// The states have seen equally many elements. A reducer whose state counts them overloads this to
// say so, and the compiler then keeps one count.
template <class State, int N> ATEN_INLINE void share_count(Array<State, N>&) {}

// Whether the reducer's state has a `position`, which is stored as the result's index.
template <class Reducer> constexpr bool has_position = false;

}  // namespace reducers
