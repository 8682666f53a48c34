// What each sanitized source has: the list of its variables, and the parts of the C library that touch
// memory or make it. See Note [The sanitizer].
#pragma once

#include "hip_rt/emulated/sanitizer/shadow.h"

namespace hip_emulated::sanitizer {

// The compiler's pass lists each `__device__` variable in a section, with one of these.
struct Variable {
  const volatile void* address;
  Word size;
  const char* name;
};

}  // namespace hip_emulated::sanitizer

extern "C" {
// The linker marks the ends of the list. Its first entry is empty, so that there always is one.
extern const hip_emulated::sanitizer::Variable __start_hip_variables[] __attribute__((visibility("hidden")));
extern const hip_emulated::sanitizer::Variable __stop_hip_variables[] __attribute__((visibility("hidden")));
}
#define HIP_RT_LISTED __attribute__((used, section("hip_variables"), aligned(8)))
static hip_emulated::sanitizer::Variable __hip_sanitized HIP_RT_LISTED = {};
#undef HIP_RT_LISTED

// Each variable starts a page of this section, and so nothing else may follow the last in its page.
asm(".pushsection .data.hip, 1, \"aw\"\n.balign 4096\n.popsection");

#ifdef __HIP_EMULATED_HOSTED__
#include "hip_rt/emulated/sanitizer/hooks.h"
#else
extern "C" __attribute__((visibility("default"))) const void* const __hip_variables[] = {
    __start_hip_variables, __stop_hip_variables};

namespace hip_emulated::sanitizer {
void note(const volatile void* address, Word size, Kind kind);
void note_fence(bool beyond_block);
void* note_heap(void* address, Word size);
}  // namespace hip_emulated::sanitizer
#endif

namespace hip_emulated::sanitizer {

// AMD's GPUs allow more than NVIDIA's.
#ifdef __HIPCC__
constexpr Word max_static_shared = 64 << 10;
#else
constexpr Word max_static_shared = 48 << 10;
#endif

// `__shared__ T name[N];` is rewritten as `thread_local T (&name)[N] = Shared{"name"};`.
struct Shared {
  const char* name;
  Site site;

  Shared(const char* name, HIP_RT_SITE) : name(name), site(site) {}

  // A program's own threads may run the initialiser too, outside any block.
  template <class T> HIP_RT_UNCHECKED operator T&() const {
    void* const made = on_device() ? current->watch->shared(name, sizeof(T), max_static_shared, site.file, site.line)
                                   : &in_kernel;
    return *static_cast<T*>(made);
  }
};

}  // namespace hip_emulated::sanitizer

// Lets a kernel read these bytes on purpose, though nothing may have written them.
__forceinline__ void __hip_assume_written(const volatile void* address, size_t size) {
  hip_emulated::sanitizer::note(address, size, hip_emulated::sanitizer::Post);
}

// These are only ever inlined, so they define no symbols, and call the C library's own.
#define HIP_RT_IN_PLACE extern inline __attribute__((gnu_inline, always_inline, artificial))
extern "C" {
void* __hip_host_memmove(void*, const void*, size_t) noexcept __asm__("memmove");
void* __hip_host_memset(void*, int, size_t) noexcept __asm__("memset");
void* __hip_host_malloc(size_t) noexcept __asm__("malloc");
void __hip_host_free(void*) noexcept __asm__("free");

HIP_RT_IN_PLACE void* memmove(void* to, const void* from, size_t size) noexcept {
  hip_emulated::sanitizer::note(from, size, hip_emulated::sanitizer::Read);
  hip_emulated::sanitizer::note(to, size, hip_emulated::sanitizer::Write);
  return __hip_host_memmove(to, from, size);
}
HIP_RT_IN_PLACE void* memcpy(void* to, const void* from, size_t size) noexcept { return memmove(to, from, size); }
HIP_RT_IN_PLACE void* memset(void* to, int value, size_t size) noexcept {
  hip_emulated::sanitizer::note(to, size, hip_emulated::sanitizer::Write);
  return __hip_host_memset(to, value, size);
}
HIP_RT_IN_PLACE void* malloc(size_t size) noexcept {
  return hip_emulated::sanitizer::note_heap(__hip_host_malloc(size), size);
}
HIP_RT_IN_PLACE void free(void* address) noexcept {
  __hip_host_free(hip_emulated::sanitizer::note_heap(address, 0));
}
}

#ifdef __HIP_EMULATED_HOSTED__
void* __hip_host_new(size_t) __asm__("_Znwm");
void* __hip_host_new_array(size_t) __asm__("_Znam");
HIP_RT_IN_PLACE void* operator new(size_t size) {
  return hip_emulated::sanitizer::note_heap(__hip_host_new(size), size);
}
HIP_RT_IN_PLACE void* operator new[](size_t size) {
  return hip_emulated::sanitizer::note_heap(__hip_host_new_array(size), size);
}
#endif
#undef HIP_RT_IN_PLACE
