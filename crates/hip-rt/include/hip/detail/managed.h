// Managed and registered memory, which only the emulated device has: a part of hip_runtime_api.h.
#pragma once

#define hipMemAttachGlobal 0x1
#define hipMemAttachHost 0x2
#define hipMemAttachSingle 0x4

#define hipCpuDeviceId (-1)

#define hipHostRegisterDefault 0x0
#define hipHostRegisterPortable 0x1
#define hipHostRegisterMapped 0x2
#define hipHostRegisterIoMemory 0x4
#define hipHostRegisterReadOnly 0x8
#define hipExtHostRegisterCoarseGrained 0x8
#define hipExtHostRegisterUncached 0x80000000

typedef enum hipMemoryAdvise {
  hipMemAdviseSetReadMostly = 1,
  hipMemAdviseUnsetReadMostly = 2,
  hipMemAdviseSetPreferredLocation = 3,
  hipMemAdviseUnsetPreferredLocation = 4,
  hipMemAdviseSetAccessedBy = 5,
  hipMemAdviseUnsetAccessedBy = 6,
  hipMemAdviseSetCoarseGrain = 100,
  hipMemAdviseUnsetCoarseGrain = 101,
} hipMemoryAdvise;

typedef enum hipMemRangeAttribute {
  hipMemRangeAttributeReadMostly = 1,
  hipMemRangeAttributePreferredLocation = 2,
  hipMemRangeAttributeAccessedBy = 3,
  hipMemRangeAttributeLastPrefetchLocation = 4,
  hipMemRangeAttributeCoherencyMode = 100,
} hipMemRangeAttribute;

typedef enum hipMemRangeCoherencyMode {
  hipMemRangeCoherencyModeFineGrain = 0,
  hipMemRangeCoherencyModeCoarseGrain = 1,
  hipMemRangeCoherencyModeIndeterminate = 2,
} hipMemRangeCoherencyMode;

hipError_t hipMallocManaged(void** pointer, size_t bytes, unsigned flags HIP_RT_DEFAULT(hipMemAttachGlobal));
// Managed memory never has to move, so these three change only what the two after them report.
hipError_t hipMemPrefetchAsync(const void* pointer, size_t bytes, int device,
                               hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemAdvise(const void* pointer, size_t bytes, hipMemoryAdvise advice, int device);
hipError_t hipStreamAttachMemAsync(hipStream_t stream, void* pointer, size_t bytes HIP_RT_DEFAULT(0),
                                   unsigned flags HIP_RT_DEFAULT(hipMemAttachSingle));
hipError_t hipMemRangeGetAttribute(void* value, size_t room, hipMemRangeAttribute attribute,
                                   const void* pointer, size_t bytes);
hipError_t hipMemRangeGetAttributes(void** values, size_t* rooms, hipMemRangeAttribute* attributes,
                                    size_t count, const void* pointer, size_t bytes);

hipError_t hipHostRegister(void* host, size_t bytes, unsigned flags);
hipError_t hipHostUnregister(void* host);
