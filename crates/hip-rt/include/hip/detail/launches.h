// The rarer ways to find and launch a kernel: a part of hip_runtime_api.h.
#pragma once

#define hipExtAnyOrderLaunch 0x1
#define hipCooperativeLaunchMultiDeviceNoPreSync 0x1
#define hipCooperativeLaunchMultiDeviceNoPostSync 0x2

typedef struct hipLaunchParams_t {
  void* func;
  dim3 gridDim, blockDim;
  void** args;
  size_t sharedMem;
  hipStream_t stream;
} hipLaunchParams;

typedef struct hipFunctionLaunchParams_t {
  hipFunction_t function;
  unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
  hipStream_t hStream;
  void** kernelParams;
} hipFunctionLaunchParams;

typedef enum hipJitOption {
  hipJitOptionMaxRegisters = 0,
  hipJitOptionThreadsPerBlock = 1,
  hipJitOptionWallTime = 2,
  hipJitOptionInfoLogBuffer = 3,
  hipJitOptionInfoLogBufferSizeBytes = 4,
  hipJitOptionErrorLogBuffer = 5,
  hipJitOptionErrorLogBufferSizeBytes = 6,
  hipJitOptionOptimizationLevel = 7,
} hipJitOption;

// A module is compiled already, so the options are ignored, as on AMD.
hipError_t hipModuleLoadDataEx(hipModule_t* module, const void* image, unsigned count, hipJitOption* options,
                               void** values);
hipError_t hipGetFuncBySymbol(hipFunction_t* function, const void* kernel);
// These two give null for what is not a kernel.
const char* hipKernelNameRef(const hipFunction_t function);
const char* hipKernelNameRefByPtr(const void* kernel, hipStream_t stream);

// A launch in steps. Each thread has a stack of configurations.
hipError_t hipConfigureCall(dim3 grid, dim3 block, size_t sharedBytes HIP_RT_DEFAULT(0),
                            hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipSetupArgument(const void* argument, size_t size, size_t offset);
hipError_t hipLaunchByPtr(const void* kernel);
hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t sharedBytes HIP_RT_DEFAULT(0),
                                      hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* sharedBytes, hipStream_t* stream);

// Launches between two records of events, either of which may be null. They keep the stream's order
// whatever the flags.
hipError_t hipExtLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t sharedBytes,
                              hipStream_t stream, hipEvent_t start, hipEvent_t stop, int flags);
// The first three sizes count threads. Each must be less than the block's size, or a multiple of it.
hipError_t hipExtModuleLaunchKernel(hipFunction_t function, uint32_t threadsX, uint32_t threadsY,
                                    uint32_t threadsZ, uint32_t blockX, uint32_t blockY, uint32_t blockZ,
                                    size_t sharedBytes, hipStream_t stream, void** arguments, void** extra,
                                    hipEvent_t start HIP_RT_DEFAULT(0), hipEvent_t stop HIP_RT_DEFAULT(0),
                                    uint32_t flags HIP_RT_DEFAULT(0));

// These give hipErrorNotSupported, and hipDeviceAttributeCooperativeMultiDeviceLaunch is 0.
hipError_t hipLaunchCooperativeKernelMultiDevice(hipLaunchParams* launches, int count, unsigned flags);
hipError_t hipExtLaunchMultiKernelMultiDevice(hipLaunchParams* launches, int count, unsigned flags);
hipError_t hipModuleLaunchCooperativeKernelMultiDevice(hipFunctionLaunchParams* launches, unsigned count,
                                                       unsigned flags);
