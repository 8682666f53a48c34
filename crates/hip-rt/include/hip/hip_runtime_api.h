// The functions of libhip_rt.so, for C and C++. They behave as HIP's do, and the comments say only
// what a user of HIP would not expect. A function that is not here is not implemented.
//
// A null pointer, a dead or made-up handle and an unknown flag give an error code. A host function
// or callback cannot call the runtime, and gets hipErrorNotPermitted if it tries.
#pragma once

#include <hip/detail/builtins.h>
#include <hip/detail/cooperative.h>
#include <hip/detail/errors.h>
#include <hip/detail/properties.h>
#include <hip/detail/types.h>
#include <hip/hip_version.h>

#ifdef HIP_API_PER_THREAD_DEFAULT_STREAM
#error "hip-rt cannot make the per-thread stream the default: pass hipStreamPerThread"
#endif

#ifdef __cplusplus
#define HIP_RT_DEFAULT(value) = value
extern "C" {
#else
#define HIP_RT_DEFAULT(value)
#endif

// Errors. Each thread has a last error, which success and hipErrorNotReady leave as it is.

hipError_t hipGetLastError(void);
hipError_t hipPeekAtLastError(void);
const char* hipGetErrorName(hipError_t error);
const char* hipGetErrorString(hipError_t error);
hipError_t hipDrvGetErrorName(hipError_t error, const char** name);
hipError_t hipDrvGetErrorString(hipError_t error, const char** text);
// Only in hip-rt: the cause of this thread's latest failure, in words. It is valid until the next.
const char* hipRtGetLastErrorMessage(void);

// Devices

hipError_t hipInit(unsigned flags);
hipError_t hipDriverGetVersion(int* version);
hipError_t hipRuntimeGetVersion(int* version);
// Finds any function of this library by its name, whatever the version.
hipError_t hipGetProcAddress(const char* name, void** function, int version, uint64_t flags,
                             hipDriverProcAddressQueryResult* result HIP_RT_DEFAULT(0));
hipError_t hipGetDeviceCount(int* count);
hipError_t hipGetDevice(int* device);
hipError_t hipSetDevice(int device);
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal);
hipError_t hipDeviceGetName(char* name, int room, hipDevice_t device);
hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device);
hipError_t hipDeviceComputeCapability(int* major, int* minor, hipDevice_t device);
// These three are only for the emulated device.
hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device);
hipError_t hipDeviceGetPCIBusId(char* text, int room, int device);
hipError_t hipDeviceGetByPCIBusId(int* device, const char* text);
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device);
hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_t* properties, int device);
// The first device that reaches the most of the nonzero figures for memory, multiprocessors and version.
hipError_t hipChooseDevice(int* device, const hipDeviceProp_t* wanted);
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device);
hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest);
hipError_t hipDeviceSynchronize(void);
hipError_t hipDeviceReset(void);

// Memory

hipError_t hipMalloc(void** pointer, size_t bytes);
hipError_t hipMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height);
hipError_t hipMallocAsync(void** pointer, size_t bytes, hipStream_t stream);
hipError_t hipHostMalloc(void** pointer, size_t bytes, unsigned flags);
hipError_t hipHostAlloc(void** pointer, size_t bytes, unsigned flags);
hipError_t hipMallocHost(void** pointer, size_t bytes);
hipError_t hipMemAllocHost(void** pointer, size_t bytes);
hipError_t hipFree(void* pointer);
hipError_t hipFreeAsync(void* pointer, hipStream_t stream);
hipError_t hipHostFree(void* pointer);
hipError_t hipFreeHost(void* pointer);
hipError_t hipHostGetDevicePointer(void** pointer, void* host, unsigned flags);
hipError_t hipHostGetFlags(unsigned* flags, void* host);
hipError_t hipMemGetInfo(size_t* free, size_t* total);
hipError_t hipMemGetAddressRange(hipDeviceptr_t* base, size_t* size, hipDeviceptr_t pointer);
hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer);

// Copies. One that would run past an allocation is refused.

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind);
hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream);
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, const void* from, size_t bytes);
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t bytes);
hipError_t hipMemcpyDtoD(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes);
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, const void* from, size_t bytes, hipStream_t stream);
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream);
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t stream);
hipError_t hipMemcpy2D(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                       size_t height, hipMemcpyKind kind);
hipError_t hipMemcpy2DAsync(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                            size_t height, hipMemcpyKind kind, hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemcpyPeer(void* to, int toDevice, const void* from, int fromDevice, size_t bytes);
hipError_t hipMemcpyPeerAsync(void* to, int toDevice, const void* from, int fromDevice, size_t bytes,
                              hipStream_t stream HIP_RT_DEFAULT(0));

// The program's own `__device__` variables, of which all emulated devices share one copy. A symbol
// is `&HIP_SYMBOL(variable)`, where the macro calls hipRtRegisterVariable.

hipError_t hipRtRegisterVariable(const void* address, size_t size);
hipError_t hipGetSymbolAddress(void** address, const void* symbol);
hipError_t hipGetSymbolSize(size_t* size, const void* symbol);
hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t bytes,
                             size_t offset HIP_RT_DEFAULT(0),
                             hipMemcpyKind kind HIP_RT_DEFAULT(hipMemcpyHostToDevice));
hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t bytes,
                               size_t offset HIP_RT_DEFAULT(0),
                               hipMemcpyKind kind HIP_RT_DEFAULT(hipMemcpyDeviceToHost));
hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream HIP_RT_DEFAULT(0));

// Fills. Counts and widths are of elements, and pitches of bytes.

hipError_t hipMemset(void* to, int value, size_t count);
hipError_t hipMemsetD8(hipDeviceptr_t to, unsigned char value, size_t count);
hipError_t hipMemsetD16(hipDeviceptr_t to, unsigned short value, size_t count);
hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count);
hipError_t hipMemsetAsync(void* to, int value, size_t count, hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count,
                            hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count,
                             hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count,
                             hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemset2D(void* to, size_t pitch, int value, size_t width, size_t height);
hipError_t hipMemsetD2D8(hipDeviceptr_t to, size_t pitch, unsigned char value, size_t width,
                         size_t height);
hipError_t hipMemsetD2D16(hipDeviceptr_t to, size_t pitch, unsigned short value, size_t width,
                          size_t height);
hipError_t hipMemsetD2D32(hipDeviceptr_t to, size_t pitch, unsigned value, size_t width, size_t height);
hipError_t hipMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                            hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemsetD2D8Async(hipDeviceptr_t to, size_t pitch, unsigned char value, size_t width,
                              size_t height, hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemsetD2D16Async(hipDeviceptr_t to, size_t pitch, unsigned short value, size_t width,
                               size_t height, hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemsetD2D32Async(hipDeviceptr_t to, size_t pitch, unsigned value, size_t width,
                               size_t height, hipStream_t stream HIP_RT_DEFAULT(0));

// Streams

hipError_t hipStreamCreate(hipStream_t* stream);
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags);
hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamQuery(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags HIP_RT_DEFAULT(0));
hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags);
hipError_t hipStreamGetPriority(hipStream_t stream, int* priority);
hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* device);
hipError_t hipStreamGetAttribute(hipStream_t stream, hipStreamAttrID id, hipStreamAttrValue* value);
hipError_t hipStreamSetAttribute(hipStream_t stream, hipStreamAttrID id, const hipStreamAttrValue* value);
hipError_t hipStreamCopyAttributes(hipStream_t to, hipStream_t from);
// Only on the emulated device, where a mask can be read back and changes nothing.
hipError_t hipExtStreamCreateWithCUMask(hipStream_t* stream, uint32_t words, const uint32_t* mask);
hipError_t hipExtStreamGetCUMask(hipStream_t stream, uint32_t words, uint32_t* mask);
hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data);
// The callback's status is always hipSuccess: the next wait reports a failure.
hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* data,
                                unsigned flags);

// It gives -1 for a stream that is not live.
static inline int hipGetStreamDeviceId(hipStream_t stream) {
  int device;
  return hipStreamGetDevice(stream, &device) == hipSuccess ? device : -1;
}

// Events

hipError_t hipEventCreate(hipEvent_t* event);
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream HIP_RT_DEFAULT(0),
                                   unsigned flags HIP_RT_DEFAULT(0));
hipError_t hipEventQuery(hipEvent_t event);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end);

// Capture

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode);
hipError_t hipStreamBeginCaptureToGraph(hipStream_t stream, hipGraph_t graph, const hipGraphNode_t* after,
                                        const hipGraphEdgeData* edgeData, size_t count,
                                        hipStreamCaptureMode mode);
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph);
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status);
hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long* id);
// The array of dependencies is valid until this thread asks about the stream again, or ends.
hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus* status,
                                      unsigned long long* id HIP_RT_DEFAULT(0),
                                      hipGraph_t* graph HIP_RT_DEFAULT(0),
                                      const hipGraphNode_t** dependencies HIP_RT_DEFAULT(0),
                                      size_t* count HIP_RT_DEFAULT(0));
hipError_t hipStreamUpdateCaptureDependencies(hipStream_t stream, hipGraphNode_t* nodes, size_t count,
                                              unsigned flags HIP_RT_DEFAULT(0));
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode);

// Modules and kernels

hipError_t hipModuleLoad(hipModule_t* module, const char* path);
hipError_t hipModuleLoadData(hipModule_t* module, const void* image);
hipError_t hipModuleUnload(hipModule_t module);
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name);
hipError_t hipModuleGetGlobal(hipDeviceptr_t* address, size_t* size, hipModule_t module, const char* name);
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridX, unsigned gridY, unsigned gridZ,
                                 unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                                 hipStream_t stream, void** arguments, void** extra);
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attribute, hipFunction_t function);
// `function` is a hipFunction_t, or the address of a kernel in a program that hipcc built.
hipError_t hipLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                           size_t sharedBytes HIP_RT_DEFAULT(0), hipStream_t stream HIP_RT_DEFAULT(0));
// Under HIP's names, a kernel may use all of a block's shared memory without this call.
hipError_t hipFuncSetAttribute(const void* function, hipFuncAttribute attribute, int value);

#include <hip/detail/arrays.h>
#include <hip/detail/contexts.h>
#include <hip/detail/devices.h>
#include <hip/detail/graphs.h>
#include <hip/detail/launches.h>
#include <hip/detail/managed.h>
#include <hip/detail/occupancy.h>
#include <hip/detail/pointers.h>
#include <hip/detail/pools.h>
#include <hip/detail/sanitizer_api.h>
#include <hip/detail/sharing.h>
#include <hip/detail/textures.h>
#include <hip/detail/values.h>
#include <hip/detail/virtual.h>
#include <hip/detail/volumes.h>
// Last, since it uses the types of the others.
#include <hip/detail/nodes.h>

#undef HIP_RT_DEFAULT

#ifdef __cplusplus
}

#include <hip/detail/occupancy_overloads.h>
#include <hip/detail/overloads.h>
#endif
