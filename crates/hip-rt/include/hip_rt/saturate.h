// The conversion of a float to an integer, for targets whose own is undefined out of range.
#pragma once

namespace hip_rt {

// Rounds towards zero, and clamps to the integer's range. NaN gives 0.
template <class Int, class Real> constexpr Int saturate(Real x) {
  constexpr Int low = Int(-1) < 0 ? Int(1ull << (8 * sizeof(Int) - 1)) : 0, high = ~low;
  return x != x ? 0 : x <= Real(low) ? low : x >= Real(high) ? high : Int(x);
}

}  // namespace hip_rt
