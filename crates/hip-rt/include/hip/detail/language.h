// HIP's kernel language, in a program that the host's compiler builds.
#pragma once

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define __HIP_EMULATED_HOSTED__ 1
#include <hip_rt/emulated/device.h>

#ifdef __HIP_RT_HIPCC__
// hipcc replaces these after preprocessing, with more than a macro can.
#undef __global__
#undef __shared__
#undef __launch_bounds__
#endif

#ifdef __GLIBC__
// These two act in a kernel as on a GPU, and elsewhere call the C library's. They are only ever
// inlined, so the program defines neither symbol.
#define HIP_RT_IN_PLACE extern inline __attribute__((gnu_inline, always_inline, artificial))
extern "C" {
clock_t __hip_host_clock() noexcept __asm__("clock");
[[noreturn]] void __hip_host_assert_fail(const char*, const char*, unsigned, const char*) noexcept
    __asm__("__assert_fail");

HIP_RT_IN_PLACE clock_t clock() noexcept {
  return hip_emulated::in_kernel ? clock64() : __hip_host_clock();
}

HIP_RT_IN_PLACE __attribute__((noreturn)) void __assert_fail(const char* condition, const char* file,
                                                             unsigned line, const char* function) noexcept {
  if (!hip_emulated::in_kernel) __hip_host_assert_fail(condition, file, line, function);
  hip_emulated::fail(hip_emulated::Reason::Assert, {file, line}, uintptr_t(condition));
}
}
#undef HIP_RT_IN_PLACE
#endif

// `extern __shared__ T name[];`, in a form that needs no hipcc.
#define HIP_DYNAMIC_SHARED(T, name) static thread_local T* const name = hip_emulated::DynamicShared{};
