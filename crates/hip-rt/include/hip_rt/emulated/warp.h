// Shuffles and votes. Without a mask, a shuffle needs every lane that has not returned, and a vote
// takes the active lanes.
#pragma once

#include "hip_rt/emulated/block.h"

inline unsigned __lane_id() { return hip_emulated::thread_rank() & (warpSize - 1); }

namespace hip_emulated {

template <class T> T shuffle(unsigned long long mask, T value, unsigned source, Site site) {
  static_assert(sizeof(T) <= 8, "a shuffle moves at most 8 bytes");
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = stop(Reason::Shuffle, site, bits, mask, source);
  __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

}  // namespace hip_emulated

// `source` is the lane to read, given `lane` and the `first` lane of its group of `width`.
#define HIP_RT_SHUFFLE(name, Operand, source)                                                    \
  template <class T>                                                                             \
  T name##_sync(unsigned long long mask, T value, Operand operand, int width = warpSize,         \
                HIP_RT_SITE) {                                                                   \
    const unsigned size = width, lane = __lane_id(), first = lane & ~(size - 1);                 \
    return hip_emulated::shuffle(mask, value, source, site);                                     \
  }                                                                                              \
  template <class T> T name(T value, Operand operand, int width = warpSize, HIP_RT_SITE) {       \
    return name##_sync(~0ull, value, operand, width, site);                                      \
  }
HIP_RT_SHUFFLE(__shfl, int, first + (operand & (size - 1)))
HIP_RT_SHUFFLE(__shfl_up, unsigned, operand <= lane - first ? lane - operand : lane)
HIP_RT_SHUFFLE(__shfl_down, unsigned, operand < first + size - lane ? lane + operand : lane)
HIP_RT_SHUFFLE(__shfl_xor, int, (lane ^ operand) < first + size ? lane ^ operand : lane)
#undef HIP_RT_SHUFFLE

inline unsigned long long __ballot_sync(unsigned long long mask, int predicate, HIP_RT_SITE) {
  return hip_emulated::stop(hip_emulated::Reason::Ballot, site, predicate != 0, mask);
}
inline int __any_sync(unsigned long long mask, int predicate, HIP_RT_SITE) {
  return __ballot_sync(mask, predicate, site) != 0;
}
inline int __all_sync(unsigned long long mask, int predicate, HIP_RT_SITE) {
  return __ballot_sync(mask, !predicate, site) == 0;
}
inline unsigned long long __ballot(int predicate, HIP_RT_SITE) {
  return hip_emulated::stop(hip_emulated::Reason::Vote, site, predicate != 0, ~0ull);
}
inline int __any(int predicate, HIP_RT_SITE) { return __ballot(predicate, site) != 0; }
inline int __all(int predicate, HIP_RT_SITE) { return __ballot(!predicate, site) == 0; }

// The lanes whose value has the same bits as this one's.
template <class T> unsigned long long __match_any_sync(unsigned long long mask, T value, HIP_RT_SITE) {
  unsigned long long same = 0;
  for (unsigned long long lanes = __ballot_sync(mask, 1, site); lanes; lanes &= lanes - 1) {
    const T other = hip_emulated::shuffle(mask, value, __builtin_ctzll(lanes), site);
    if (__builtin_memcmp(&other, &value, sizeof value) == 0) same |= lanes & -lanes;
  }
  return same;
}

inline unsigned long long __activemask(HIP_RT_SITE) {
  return hip_emulated::stop(hip_emulated::Reason::ActiveMask, site);
}
inline void __syncwarp(unsigned long long mask = ~0ull, HIP_RT_SITE) {
  hip_emulated::stop(hip_emulated::Reason::WarpBarrier, site, 0, mask);
}
