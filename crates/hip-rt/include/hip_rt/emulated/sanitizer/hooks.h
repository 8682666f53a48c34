// The functions that sanitized code calls, most of them behind g++'s `-fsanitize=thread`. Each source
// of a program has them. For modules they are compiled once, since that takes longer than most kernels.
#pragma once

#include "hip_rt/basics.h"
#include "hip_rt/emulated/sanitizer/check.h"

#ifdef __HIP_EMULATED_HOSTED__
#include <hip/detail/sanitizer.h>
#else
namespace hip_emulated::sanitizer {
__forceinline__ void check_on_host(Word, Word, Kind, const void*) {}
}
#endif

#define HIP_RT_HOOK HIP_RT_QUICK inline __attribute__((used, noipa, visibility("hidden")))
#define HIP_RT_CALLER __builtin_return_address(0)

namespace hip_emulated::sanitizer {

HIP_RT_UNCHECKED __forceinline__ void check_any(const volatile void* address, Word size, Kind kind,
                                                const void* place) {
  on_device() ? check_slowly(Word(address), size, kind, place) : check_on_host(Word(address), size, kind, place);
}

HIP_RT_HOOK void note(const volatile void* address, Word size, Kind kind) {
  check_any(address, size, kind, HIP_RT_CALLER);
}

HIP_RT_HOOK void note_fence(bool beyond_block) {
  if (on_device()) current->watch->fence(current->watch, beyond_block);
}

HIP_RT_HOOK void* note_heap(void* address, Word size) {
  if (on_device() && address) current->watch->heap(Word(address), size);
  return address;
}

// In shared memory, `volatile` does not make up for a barrier.
HIP_RT_UNCHECKED __forceinline__ Kind of_volatile(const void* address, Kind plain, Kind signal) {
  const bool is_shared = on_device() && !(Word(address) >> 48) &&
                         current->watch->pages[Word(address) >> 12].is_shared();
  return is_shared ? plain : signal;
}

}  // namespace hip_emulated::sanitizer

#define HIP_RT_ACCESS(verb, size, plain, signal)                                                     \
  HIP_RT_HOOK void __tsan_##verb##size(void* address) {                                              \
    if (__builtin_expect(on_device(), 0)) return check<size, plain>(Word(address), HIP_RT_CALLER);   \
    check_on_host(Word(address), size, plain, HIP_RT_CALLER);                                        \
  }                                                                                                  \
  HIP_RT_HOOK void __tsan_volatile_##verb##size(void* address) {                                     \
    check_any(address, size, of_volatile(address, plain, signal), HIP_RT_CALLER);                    \
  }
#define HIP_RT_ACCESSES(size) HIP_RT_ACCESS(read, size, Read, Poll) HIP_RT_ACCESS(write, size, Write, Post)

// The compiler's own atomics, as `std::atomic` uses them. All are done with the strongest order.
#define HIP_RT_FETCH(bits, T, verb)                                                                  \
  HIP_RT_HOOK T __tsan_atomic##bits##_fetch_##verb(volatile void* address, T value, int order) {     \
    note_atomic(address, sizeof(T), Update, order, HIP_RT_CALLER);                                   \
    return __atomic_fetch_##verb(static_cast<volatile T*>(address), value, __ATOMIC_SEQ_CST);        \
  }
#define HIP_RT_SWAP(bits, T, strength)                                                               \
  HIP_RT_HOOK bool __tsan_atomic##bits##_compare_exchange_##strength(volatile void* address, void* old, \
                                                                     T value, int order, int) {      \
    note_atomic(address, sizeof(T), Poll, order, HIP_RT_CALLER);                                     \
    return __atomic_compare_exchange_n(static_cast<volatile T*>(address), static_cast<T*>(old), value, \
                                       false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);                   \
  }
#define HIP_RT_ATOMICS(bits, T)                                                                      \
  HIP_RT_HOOK T __tsan_atomic##bits##_load(const volatile void* address, int) {                      \
    check_any(address, sizeof(T), Poll, HIP_RT_CALLER);                                              \
    return __atomic_load_n(static_cast<const volatile T*>(address), __ATOMIC_SEQ_CST);               \
  }                                                                                                  \
  HIP_RT_HOOK void __tsan_atomic##bits##_store(volatile void* address, T value, int order) {         \
    note_atomic(address, sizeof(T), Post, order, HIP_RT_CALLER);                                     \
    __atomic_store_n(static_cast<volatile T*>(address), value, __ATOMIC_SEQ_CST);                    \
  }                                                                                                  \
  HIP_RT_HOOK T __tsan_atomic##bits##_exchange(volatile void* address, T value, int order) {         \
    note_atomic(address, sizeof(T), Post, order, HIP_RT_CALLER);                                     \
    return __atomic_exchange_n(static_cast<volatile T*>(address), value, __ATOMIC_SEQ_CST);          \
  }                                                                                                  \
  HIP_RT_FETCH(bits, T, add) HIP_RT_FETCH(bits, T, sub) HIP_RT_FETCH(bits, T, and)                   \
  HIP_RT_FETCH(bits, T, or) HIP_RT_FETCH(bits, T, xor) HIP_RT_FETCH(bits, T, nand)                   \
  HIP_RT_SWAP(bits, T, strong) HIP_RT_SWAP(bits, T, weak)

namespace hip_emulated::sanitizer {

HIP_RT_UNCHECKED __forceinline__ void note_atomic(volatile void* address, Word size, Kind kind, int order,
                                                  const void* place) {
  if (order >= __ATOMIC_RELEASE) note_fence(true);
  check_any(address, size, kind, place);
}

extern "C" {
HIP_RT_ACCESSES(1) HIP_RT_ACCESSES(2) HIP_RT_ACCESSES(4) HIP_RT_ACCESSES(8) HIP_RT_ACCESSES(16)
HIP_RT_HOOK void __tsan_read_range(void* address, Word size) { check_any(address, size, Read, HIP_RT_CALLER); }
HIP_RT_HOOK void __tsan_write_range(void* address, Word size) { check_any(address, size, Write, HIP_RT_CALLER); }
HIP_RT_HOOK void __tsan_vptr_update(void* address, void*) { check_any(address, 8, Write, HIP_RT_CALLER); }
HIP_RT_HOOK void __tsan_init() {}

HIP_RT_ATOMICS(8, uint8_t) HIP_RT_ATOMICS(16, uint16_t) HIP_RT_ATOMICS(32, uint32_t) HIP_RT_ATOMICS(64, uint64_t)
HIP_RT_HOOK void __tsan_atomic_signal_fence(int) {}
HIP_RT_HOOK void __tsan_atomic_thread_fence(int) {
  note_fence(true);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

#ifdef __HIP_EMULATED_HOSTED__
// g++ calls this for `-fsanitize=alignment`.
HIP_RT_HOOK void __ubsan_handle_type_mismatch_v1(void* data, void* address) {
  if (!on_device()) return;
  // The data has a line, a type and an alignment, and then says what the access is.
  const Kind kind = static_cast<const char*>(data)[25] == 1 ? Write : Read;
  const Query query = {Word(address), 0, {who(kind), 0, 0}, HIP_RT_CALLER};
  current->watch->misaligned(current->watch, &query);
}
#endif
}

}  // namespace hip_emulated::sanitizer

#undef HIP_RT_ACCESS
#undef HIP_RT_ACCESSES
#undef HIP_RT_FETCH
#undef HIP_RT_SWAP
#undef HIP_RT_ATOMICS
#undef HIP_RT_CALLER
#undef HIP_RT_HOOK
