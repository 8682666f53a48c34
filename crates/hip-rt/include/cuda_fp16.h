// `__half` and its functions, which are part of the kernel language here.
#pragma once

#include <hip_rt/cuda/language.h>

namespace hip_rt {

// The bits of a 16-bit number.
template <class Number> struct Raw16 {
  unsigned short x;

  Raw16() = default;
  constexpr Raw16(unsigned short bits) : x(bits) {}
  Raw16(Number value) : x(value.bits) {}
  operator Number() const { return Number::from_bits(x); }
};

}  // namespace hip_rt

using __half_raw = hip_rt::Raw16<__half>;
