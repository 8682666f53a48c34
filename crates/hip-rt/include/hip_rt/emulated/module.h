// What only a module that hip-rt compiles has: a table entry for each kernel, and the few parts of
// the C library that kernels use.
#pragma once

#include "hip_rt/emulated/device.h"

#define __HIP_DEVICE_COMPILE__ 1
#define HIP_DYNAMIC_SHARED(T, name) extern __shared__ T name[];

#define HIP_RT_EXPORT extern "C" __attribute__((visibility("default")))

HIP_RT_EXPORT const unsigned __hip_emulated_abi = hip_emulated::abi_version;

namespace hip_emulated {

template <class T> HIP_RT_UNCHECKED T read_argument(const void* bytes) {
  union Storage {
    Storage() {}
    char none;
    T value;
  } storage;
  __builtin_memcpy(static_cast<void*>(&storage), bytes, sizeof(T));
  return storage.value;
}

template <auto Function> struct Entry;
template <class... Parameters, void (*Function)(Parameters...)> struct Entry<Function> {
  // A constructor, because braces evaluate its arguments in order.
  __forceinline__ Entry(Block* block, Parameters... arguments) {
    run_threads(block, [&]() __attribute__((always_inline)) { call(arguments...); });
  }
#ifdef __HIP_SANITIZE__
  // Only this is checked. g++ has no check for a struct that a call takes from memory, or returns to it.
  __attribute__((noipa, flatten))
#else
  __forceinline__
#endif
  static void call(Parameters&... arguments) { Function(arguments...); }

  HIP_RT_UNCHECKED static void run(Block* block, [[maybe_unused]] void* const* arguments) {
    Entry{block, read_argument<Parameters>(*arguments++)...};
  }
  static constexpr unsigned sizes[] = {sizeof(Parameters)..., alignof(Parameters)..., 0};

  // The numbers are those of `__launch_bounds__`.
  static constexpr Kernel describe(const char* name, unsigned max_threads = 1024, unsigned = 0,
                                   unsigned = 0) {
    return {run, name, sizes, sizeof...(Parameters), max_threads};
  }
};

// Picks the kernel from among other functions of its name, and drops `noexcept`.
template <class... Parameters> constexpr auto pick(void (*kernel)(Parameters...)) { return kernel; }

}  // namespace hip_emulated

#undef HIP_RT_EXPORT

extern "C" {
int printf(const char*, ...);
void* memcpy(void*, const void*, size_t) HIP_RT_NOTHROW;
void* memset(void*, int, size_t) HIP_RT_NOTHROW;
void* malloc(size_t) HIP_RT_NOTHROW;
void free(void*) HIP_RT_NOTHROW;

typedef long clock_t;
inline clock_t clock() HIP_RT_NOTHROW { return clock64(); }

// The C library's name for it, so that a source may include <assert.h> as well.
inline __attribute__((noreturn)) void __assert_fail(const char* condition, const char* file, unsigned line,
                                                    const char*) HIP_RT_NOTHROW {
  hip_emulated::fail(hip_emulated::Reason::Assert, {file, line}, uintptr_t(condition));
}

// The compiler's checks of addresses and divisors call these. Their data begins with a `Site`.
[[noreturn]] __attribute__((cold)) void __ubsan_handle_type_mismatch_v1_abort(void* data, void* address) {
  hip_emulated::fail(hip_emulated::Reason::BadAddress, *static_cast<hip_emulated::Site*>(data),
                     uintptr_t(address));
}
[[noreturn]] __attribute__((cold)) void __ubsan_handle_divrem_overflow_abort(void* data, void*, void*) {
  hip_emulated::fail(hip_emulated::Reason::DivisionByZero, *static_cast<hip_emulated::Site*>(data));
}
}

#ifdef NDEBUG
#define assert(condition) static_cast<void>(0)
#else
#define assert(condition) \
  ((condition) ? static_cast<void>(0) : __assert_fail(#condition, __FILE__, __LINE__, __func__))
#endif
