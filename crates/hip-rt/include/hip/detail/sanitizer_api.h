// What a program that is built with `--sanitize` calls by itself.
#pragma once

// Turns the sanitizer on, with a list of `__device__` variables, and gives the start of device memory.
// `version` is that of the layouts in hip_rt/emulated/sanitizer. If it cannot start, it ends the process.
hipError_t hipRtStartSanitizer(unsigned long long* device_memory, unsigned version, const void* first_variable,
                               const void* end_of_variables);
// Ends the process, since its host code has touched device memory.
hipError_t hipRtReportHostAccess(unsigned long long address, unsigned long long size, int writes, const void* place);

#ifdef __HIP_SANITIZE__
// A source with no kernels turns it on too, for the program's modules, copies and fills.
__attribute__((constructor(101), no_sanitize_thread)) static void hipRtStartSanitizerForModules(void) {
  unsigned long long unused;
  hipRtStartSanitizer(&unused, 1, &unused, &unused);
}
#endif
