// Atomic operations and fences. Each is atomic across all blocks, devices and the host.
#pragma once

#include "hip_rt/basics.h"
#include "hip_rt/emulated/block.h"

#ifdef __HIP_SANITIZE__
#define HIP_RT_TELL(...) hip_emulated::sanitizer::__VA_ARGS__
#else
#define HIP_RT_TELL(...)
#endif

namespace hip_emulated {

// Replaces `*address` with `next(*address)`, and returns what was there.
template <class T, class Next> __attribute__((no_sanitize("thread"))) T update(T* address, Next next) {
  T old, value;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  do value = next(old);
  while (!__atomic_compare_exchange(address, &old, &value, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
  return old;
}

template <class T> __attribute__((no_sanitize("thread"))) T swap_if(T* address, T expected, T value) {
  __atomic_compare_exchange(address, &expected, &value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return expected;
}

}  // namespace hip_emulated

#define HIP_RT_ATOMIC_OF(kind, name, next)                                                       \
  template <class T> T name(T* address, hip_rt::Like<T> value) {                                 \
    HIP_RT_TELL(note(address, sizeof(T), hip_emulated::sanitizer::kind));                        \
    return hip_emulated::update(                                                                 \
        address, [=]([[maybe_unused]] T old) __attribute__((always_inline)) -> T { return next; }); \
  }                                                                                              \
  template <class T> T name##_system(T* address, hip_rt::Like<T> value) { return name(address, value); }
#define HIP_RT_ATOMIC(name, next) HIP_RT_ATOMIC_OF(Update, name, next)
HIP_RT_ATOMIC(atomicAdd, old + value)
HIP_RT_ATOMIC(atomicSub, old - value)
HIP_RT_ATOMIC_OF(Post, atomicExch, value)
HIP_RT_ATOMIC(atomicMin, value < old ? value : old)
HIP_RT_ATOMIC(atomicMax, value > old ? value : old)
HIP_RT_ATOMIC(atomicAnd, old & value)
HIP_RT_ATOMIC(atomicOr, old | value)
HIP_RT_ATOMIC(atomicXor, old ^ value)
HIP_RT_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
HIP_RT_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef HIP_RT_ATOMIC
#undef HIP_RT_ATOMIC_OF

template <class T> T atomicCAS(T* address, hip_rt::Like<T> expected, hip_rt::Like<T> value) {
  HIP_RT_TELL(note(address, sizeof(T), hip_emulated::sanitizer::Poll));
  return hip_emulated::swap_if<T>(address, expected, value);
}
template <class T> T atomicCAS_system(T* address, hip_rt::Like<T> expected, hip_rt::Like<T> value) {
  return atomicCAS(address, expected, value);
}

inline void __threadfence_block() {
  HIP_RT_TELL(note_fence(false));
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}
#undef HIP_RT_TELL

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }
