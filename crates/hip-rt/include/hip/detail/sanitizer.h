// The sanitizer's part in a source of a program, whose host code is checked too.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip_rt/emulated/sanitizer/shadow.h>

namespace hip_emulated::sanitizer {

constexpr Word device_memory_size = Word(1) << 45;
__attribute__((visibility("hidden"))) inline Word device_memory = Word(1) << 63;

// It comes before the program's own initialisers, which may call the runtime.
HIP_RT_UNCHECKED __attribute__((constructor(101))) static void start() {
  hipRtStartSanitizer(&device_memory, 1, __start_hip_variables, __stop_hip_variables);
}

HIP_RT_UNCHECKED __forceinline__ void check_on_host(Word address, Word size, Kind kind, const void* place) {
  if (__builtin_expect(address - device_memory < device_memory_size && size, 0)) {
    hipRtReportHostAccess(address, size, kind == Write || kind == Post, place);
  }
}

}  // namespace hip_emulated::sanitizer
