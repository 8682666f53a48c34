// Rounding to the 16-bit floats two at a time, which NVIDIA's GPUs do far faster than singly.
#pragma once

#include "aten/common.h"

// `a` and `b` as two `T`, with `a` in the low half.
ATEN_INLINE uint32_t narrow_pair(float a, float b) {
#if __CUDA_ARCH__ >= 800
  uint32_t pair;
  if constexpr (aten::is_same<T, __half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(b), "f"(a));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(b), "f"(a));
  }
  return pair;
#else
  using Narrow = aten::Conditional<aten::is_same<T, __half>, __half, __hip_bfloat16>;
  return aten::bit_cast<uint32_t>(aten::Vector<Narrow, 2>{{Narrow(a), Narrow(b)}});
#endif
}

// All ones in each half where the two pairs are equal.
ATEN_INLINE uint32_t equal_halves(uint32_t a, uint32_t b) {
#if __CUDA_ARCH__ >= 900
  uint32_t mask;
  if constexpr (aten::is_same<T, __half>) {
    asm("set.eq.u32.f16x2 %0, %1, %2;" : "=r"(mask) : "r"(a), "r"(b));
  } else {
    asm("set.eq.u32.bf16x2 %0, %1, %2;" : "=r"(mask) : "r"(a), "r"(b));
  }
  return mask;
#else
  // The values are finite, and only zeros are equal with different bits.
  const auto equal = [&](uint32_t half, uint32_t size) {
    return ((a ^ b) & half) == 0 || ((a | b) & size) == 0 ? half : 0;
  };
  return equal(0xFFFF, 0x7FFF) | equal(0xFFFF0000, 0x7FFF0000);
#endif
}
