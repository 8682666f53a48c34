// AMD's launches that also record events.
#pragma once

#include <hip/hip_runtime.h>

// The older name of hipExtModuleLaunchKernel.
#define hipHccModuleLaunchKernel hipExtModuleLaunchKernel

#if defined(__cplusplus) && __cplusplus >= 201703L
namespace hip_rt::hosted {

template <class... P>
void launch_converted(const Configuration& configuration, void (*kernel)(P...), Like<P>... arguments) {
  configuration.launch(kernel, arguments...);
}

}  // namespace hip_rt::hosted

// As with HIP's launch syntax, a failure shows only in the last error.
template <class... A, class F = void (*)(A...)>
void hipExtLaunchKernelGGL(F kernel, dim3 grid, dim3 block, uint32_t sharedBytes, hipStream_t stream,
                           hipEvent_t start, hipEvent_t stop, uint32_t /*flags*/, A... arguments) {
  if (start && hipEventRecord(start, stream) != hipSuccess) return;
  hip_rt::hosted::launch_converted({"given to hipExtLaunchKernelGGL", grid, block, sharedBytes, stream},
                                   kernel, arguments...);
  if (stop) hipEventRecord(stop, stream);
}
#endif
