// The driver's functions: a part of cuda.h.
#pragma once

#define HIP_RT_DRIVER(name, parameters, call) \
  static inline CUresult cu##name parameters { return hip_rt_driver_result(call); }
#define HIP_RT_POINTER(address) ((void*)(uintptr_t)(address))

// For a call that fills `out`, which is null if `address` is.
#define HIP_RT_DRIVER_ADDRESS(name, parameters, call)                  \
  static inline CUresult cu##name parameters {                         \
    void *found = NULL, **out = address ? &found : NULL;               \
    const hipError_t status = call;                                    \
    if (address && status == hipSuccess) *address = (uintptr_t)found;  \
    return hip_rt_driver_result(status);                               \
  }

// Devices

HIP_RT_DRIVER(Init, (unsigned flags), hipInit(flags))
HIP_RT_DRIVER(DriverGetVersion, (int* version), cudaDriverGetVersion(version))
HIP_RT_DRIVER(DeviceGetCount, (int* count), hipGetDeviceCount(count))
HIP_RT_DRIVER(DeviceGet, (CUdevice* device, int ordinal), hipDeviceGet(device, ordinal))
HIP_RT_DRIVER(DeviceGetName, (char* name, int room, CUdevice device), hipDeviceGetName(name, room, device))
HIP_RT_DRIVER(DeviceTotalMem, (size_t* bytes, CUdevice device), hipDeviceTotalMem(bytes, device))
HIP_RT_DRIVER(DeviceGetAttribute, (int* value, CUdevice_attribute attribute, CUdevice device),
              hipDeviceGetAttribute(value, attribute, device))

// Contexts

HIP_RT_DRIVER(CtxCreate, (CUcontext* context, unsigned flags, CUdevice device), hipCtxCreate(context, flags, device))
HIP_RT_DRIVER(CtxDestroy, (CUcontext context), hipCtxDestroy(context))
HIP_RT_DRIVER(CtxPushCurrent, (CUcontext context), hipCtxPushCurrent(context))
HIP_RT_DRIVER(CtxPopCurrent, (CUcontext* context), hipCtxPopCurrent(context))
HIP_RT_DRIVER(CtxSetCurrent, (CUcontext context), hipCtxSetCurrent(context))
HIP_RT_DRIVER(CtxGetCurrent, (CUcontext* context), hipCtxGetCurrent(context))
HIP_RT_DRIVER(CtxGetDevice, (CUdevice* device), hipCtxGetDevice(device))
HIP_RT_DRIVER(CtxSynchronize, (void), hipDeviceSynchronize())
HIP_RT_DRIVER(DevicePrimaryCtxRetain, (CUcontext* context, CUdevice device), hipDevicePrimaryCtxRetain(context, device))
HIP_RT_DRIVER(DevicePrimaryCtxRelease, (CUdevice device), hipDevicePrimaryCtxRelease(device))

// Memory

HIP_RT_DRIVER_ADDRESS(MemAlloc, (CUdeviceptr* address, size_t bytes), hipMalloc(out, bytes))
HIP_RT_DRIVER_ADDRESS(MemAllocManaged, (CUdeviceptr* address, size_t bytes, unsigned flags), hipMallocManaged(out, bytes, flags))
HIP_RT_DRIVER(MemFree, (CUdeviceptr address), hipFree(HIP_RT_POINTER(address)))
HIP_RT_DRIVER(MemAllocHost, (void** pointer, size_t bytes), hipHostMalloc(pointer, bytes, 0))
HIP_RT_DRIVER(MemFreeHost, (void* pointer), hipHostFree(pointer))
HIP_RT_DRIVER(MemGetInfo, (size_t* unused, size_t* total), hipMemGetInfo(unused, total))

// Each of these also has a form that takes a stream.
#define HIP_RT_TRANSFER(name, To, From, to_hip, from_hip)                                            \
  HIP_RT_DRIVER(name, (To to, From from, size_t count), hip##name(to_hip(to), from_hip(from), count)) \
  HIP_RT_DRIVER(name##Async, (To to, From from, size_t count, CUstream stream),                      \
                hip##name##Async(to_hip(to), from_hip(from), count, stream))
HIP_RT_TRANSFER(MemcpyHtoD, CUdeviceptr, const void*, HIP_RT_POINTER, )
HIP_RT_TRANSFER(MemcpyDtoH, void*, CUdeviceptr, , HIP_RT_POINTER)
HIP_RT_TRANSFER(MemcpyDtoD, CUdeviceptr, CUdeviceptr, HIP_RT_POINTER, HIP_RT_POINTER)
HIP_RT_TRANSFER(MemsetD8, CUdeviceptr, unsigned char, HIP_RT_POINTER, )
HIP_RT_TRANSFER(MemsetD16, CUdeviceptr, unsigned short, HIP_RT_POINTER, )
HIP_RT_TRANSFER(MemsetD32, CUdeviceptr, unsigned, HIP_RT_POINTER, (int))
#undef HIP_RT_TRANSFER

// Streams and events

HIP_RT_DRIVER(StreamCreate, (CUstream* stream, unsigned flags), hipStreamCreateWithFlags(stream, flags))
HIP_RT_DRIVER(StreamDestroy, (CUstream stream), hipStreamDestroy(stream))
HIP_RT_DRIVER(StreamQuery, (CUstream stream), hipStreamQuery(stream))
HIP_RT_DRIVER(StreamSynchronize, (CUstream stream), hipStreamSynchronize(stream))
HIP_RT_DRIVER(StreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), hipStreamWaitEvent(stream, event, flags))
HIP_RT_DRIVER(EventCreate, (CUevent* event, unsigned flags), hipEventCreateWithFlags(event, flags))
HIP_RT_DRIVER(EventDestroy, (CUevent event), hipEventDestroy(event))
HIP_RT_DRIVER(EventRecord, (CUevent event, CUstream stream), hipEventRecord(event, stream))
HIP_RT_DRIVER(EventQuery, (CUevent event), hipEventQuery(event))
HIP_RT_DRIVER(EventSynchronize, (CUevent event), hipEventSynchronize(event))
HIP_RT_DRIVER(EventElapsedTime, (float* milliseconds, CUevent start, CUevent end), hipEventElapsedTime(milliseconds, start, end))

// Modules

HIP_RT_DRIVER(ModuleLoad, (CUmodule* module, const char* path), hipModuleLoad(module, path))
HIP_RT_DRIVER(ModuleLoadData, (CUmodule* module, const void* image), hipModuleLoadData(module, image))
HIP_RT_DRIVER(ModuleUnload, (CUmodule module), hipModuleUnload(module))
HIP_RT_DRIVER(ModuleGetFunction, (CUfunction* function, CUmodule module, const char* name),
              hipModuleGetFunction(function, module, name))
HIP_RT_DRIVER_ADDRESS(ModuleGetGlobal, (CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name),
                      hipModuleGetGlobal(out, bytes, module, name))
HIP_RT_DRIVER(LaunchKernel,
              (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
               unsigned z, unsigned shared_bytes, CUstream stream, void** arguments, void** extra),
              hipModuleLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared_bytes, stream, arguments, extra))

#undef HIP_RT_DRIVER_ADDRESS
#undef HIP_RT_POINTER
#undef HIP_RT_DRIVER
