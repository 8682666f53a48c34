// Streams that wait for a value in memory, or write one: a part of hip_runtime_api.h.
#pragma once

#define hipStreamWaitValueGte 0x0
#define hipStreamWaitValueEq 0x1
#define hipStreamWaitValueAnd 0x2
#define hipStreamWaitValueNor 0x3
#define hipStreamWriteValueDefault 0x0

#define hipDeviceMallocDefault 0x0
#define hipDeviceMallocFinegrained 0x1
#define hipMallocSignalMemory 0x2
#define hipDeviceMallocUncached 0x3
#define hipDeviceMallocContiguous 0x4

// A signal is 8 bytes of pinned memory. The other special kinds are only on the emulated device.
hipError_t hipExtMallocWithFlags(void** pointer, size_t bytes, unsigned flags);

// Only on the emulated device, and not in a capture. The value can be in any allocation.
hipError_t hipStreamWaitValue32(hipStream_t stream, void* pointer, uint32_t value, unsigned flags,
                                uint32_t mask HIP_RT_DEFAULT(UINT32_MAX));
hipError_t hipStreamWaitValue64(hipStream_t stream, void* pointer, uint64_t value, unsigned flags,
                                uint64_t mask HIP_RT_DEFAULT(UINT64_MAX));
hipError_t hipStreamWriteValue32(hipStream_t stream, void* pointer, uint32_t value, unsigned flags);
hipError_t hipStreamWriteValue64(hipStream_t stream, void* pointer, uint64_t value, unsigned flags);
