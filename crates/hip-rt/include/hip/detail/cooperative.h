// Launches whose blocks all run at once, so that they can wait for each other. Only the emulated
// device has them. A grid may have as many blocks as the occupancy functions give for all
// multiprocessors, and a larger one gets hipErrorCooperativeLaunchTooLarge.
#pragma once

#include <hip/detail/errors.h>
#include <hip/detail/types.h>

#ifdef __cplusplus
extern "C" {
#endif

hipError_t hipLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                      unsigned sharedBytes, hipStream_t stream);
hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned gridX, unsigned gridY,
                                            unsigned gridZ, unsigned blockX, unsigned blockY,
                                            unsigned blockZ, unsigned sharedBytes, hipStream_t stream,
                                            void** arguments);

#ifdef __cplusplus
}
#endif
