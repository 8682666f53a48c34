// What a kernel needs, and how many of its blocks fit: a part of hip_runtime_api.h.
#pragma once

#define hipOccupancyDefault 0x0
#define hipOccupancyDisableCachingOverride 0x1

// The two versions are the device's. Registers, and constant and local memory, are not known, and
// are zero. So is the static shared memory of a kernel in the program.
typedef struct hipFuncAttributes {
  int binaryVersion, cacheModeCA;
  size_t constSizeBytes, localSizeBytes;
  int maxDynamicSharedSizeBytes, maxThreadsPerBlock, numRegs, preferredShmemCarveout, ptxVersion;
  size_t sharedSizeBytes;
} hipFuncAttributes;

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* function);
// These two are hints, and change nothing.
hipError_t hipFuncSetCacheConfig(const void* function, hipFuncCache_t config);
hipError_t hipFuncSetSharedMemConfig(const void* function, hipSharedMemConfig config);

// Only on the emulated device, where threads and shared memory count, and registers do not.
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                        size_t sharedBytes);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                                 int threads, size_t sharedBytes,
                                                                 unsigned flags HIP_RT_DEFAULT(0));
hipError_t hipOccupancyMaxPotentialBlockSize(int* grid, int* block, const void* function,
                                             size_t sharedBytes HIP_RT_DEFAULT(0),
                                             int limit HIP_RT_DEFAULT(0));
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t function,
                                                              int threads, size_t sharedBytes);
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, hipFunction_t function,
                                                                       int threads, size_t sharedBytes,
                                                                       unsigned flags);
hipError_t hipModuleOccupancyMaxPotentialBlockSize(int* grid, int* block, hipFunction_t function,
                                                   size_t sharedBytes, int limit);
hipError_t hipModuleOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, hipFunction_t function,
                                                            size_t sharedBytes, int limit, unsigned flags);
