// Device properties, allocations, copies and fills.
#include "check.h"

// As in ROCm 7's headers.
_Static_assert(sizeof(hipDeviceProp_t) == 1472, "");
_Static_assert(sizeof(hipPointerAttribute_t) == 32, "");
_Static_assert(sizeof(hipKernelNodeParams) == 64, "");
_Static_assert(sizeof(hipMemcpy3DParms) == 160, "");
_Static_assert(sizeof(hipMemsetParams) == 48, "");
_Static_assert(sizeof(hipStreamAttrValue) == 64, "");

static size_t attribute(hipDeviceAttribute_t id) {
  int value;
  OK(hipDeviceGetAttribute(&value, id, 0));
  return value;
}

static void properties_and_attributes_agree(void) {
  hipDeviceProp_t device;
  size_t total, free;
  char name[4];
  OK(hipGetDeviceProperties(&device, 0));
#define SAME(field, id) CHECK(device.field > 0 && (size_t)device.field == attribute(hipDeviceAttribute##id))
  SAME(sharedMemPerBlock, MaxSharedMemoryPerBlock);
  SAME(warpSize, WarpSize);
  SAME(memPitch, MaxPitch);
  SAME(maxThreadsPerBlock, MaxThreadsPerBlock);
  SAME(maxThreadsDim[2], MaxBlockDimZ);
  SAME(maxGridSize[0], MaxGridDimX);
  SAME(clockRate, ClockRate);
  SAME(major, ComputeCapabilityMajor);
  SAME(deviceOverlap, DeviceOverlap);
  SAME(multiProcessorCount, MultiprocessorCount);
  SAME(canMapHostMemory, CanMapHostMemory);
  SAME(concurrentKernels, ConcurrentKernels);
  SAME(unifiedAddressing, UnifiedAddressing);
  SAME(l2CacheSize, L2CacheSize);
  SAME(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
  SAME(streamPrioritiesSupported, StreamPrioritiesSupported);
  SAME(sharedMemPerMultiprocessor, SharedMemPerMultiprocessor);
  SAME(sharedMemPerBlockOptin, SharedMemPerBlockOptin);
  SAME(memoryPoolsSupported, MemoryPoolsSupported);
  SAME(maxSharedMemoryPerMultiProcessor, MaxSharedMemoryPerMultiprocessor);
  SAME(clockInstructionRate, ClockInstructionRate);
  CHECK((size_t)device.managedMemory == attribute(hipDeviceAttributeManagedMemory));
  CHECK(device.managedMemory == !strcmp(device.gcnArchName, "emulated"));
  CHECK((size_t)device.isLargeBar == attribute(hipDeviceAttributeIsLargeBar));
  CHECK(device.arch.has3dGrid && !device.arch.hasSurfaceFuncs && device.gcnArchName[0]);
  OK(hipMemGetInfo(&free, &total));
  CHECK(total == device.totalGlobalMem && free <= total);
  OK(hipDeviceGetName(name, sizeof name, 0));
  CHECK(strlen(name) == 3 && !strncmp(name, device.name, 3));
}

static void pointers_know_their_allocations(void) {
  int *on_device = new_ints(8), on_stack = 0;
  void *pinned, *base;
  size_t size;
  hipPointerAttribute_t found;
  OK(hipHostMalloc(&pinned, 16, hipHostMallocMapped));
  OK(hipHostGetDevicePointer(&base, pinned, 0));
  CHECK(base == pinned);
  OK(hipMemGetAddressRange(&base, &size, on_device + 7));
  CHECK(base == on_device && size == 32);
  OK(hipPointerGetAttributes(&found, on_device + 1));
  CHECK(found.type == hipMemoryTypeDevice && found.devicePointer == on_device + 1);
  OK(hipPointerGetAttributes(&found, pinned));
  CHECK(found.type == hipMemoryTypeHost && found.hostPointer == pinned);
  OK(hipPointerGetAttributes(&found, &on_stack));
  CHECK(found.type == hipMemoryTypeUnregistered);
  INVALID(hipHostFree(on_device));
  OK(hipHostFree(pinned));
  OK(hipFree(on_device));
  INVALID(hipFree(on_device));
}

static void rows_keep_their_pitch(void) {
  void* rows;
  size_t pitch;
  char text[] = "abcdef", back[13] = "";
  OK(hipMallocPitch(&rows, &pitch, 4, 3));
  CHECK(pitch >= 4);
  OK(hipMemset2D(rows, pitch, '.', 4, 3));
  OK(hipMemcpy2D((char*)rows + 1, pitch, text, 2, 2, 3, hipMemcpyHostToDevice));
  OK(hipMemsetD2D16((char*)rows + pitch, pitch, 'x' << 8 | 'w', 1, 2));
  OK(hipMemcpy2D(back, 4, rows, pitch, 4, 3, hipMemcpyDefault));
  CHECK(!strcmp(back, ".ab.wxd.wxf."));
  GIVES(hipErrorInvalidPitchValue, hipMemcpy2D(back, 3, rows, pitch, 4, 3, hipMemcpyDefault));
}

static void each_form_of_copy_and_fill_moves_its_bytes(void) {
  hipStream_t stream = new_stream();
  int *a = new_ints(2), *b = new_ints(2), value = 0x11111111;
  void* brief;
  OK(hipMemcpyHtoD(a, &value, 4));
  OK(hipMemsetD16(a, 0x2222, 1));
  OK(hipMemsetD8(a, 0x33, 1));
  OK(hipMemcpyDtoD(a + 1, a, 4));
  OK(hipMallocAsync(&brief, 4, stream));
  OK(hipMemcpyDtoDAsync(brief, a + 1, 4, stream));
  OK(hipMemcpyPeerAsync(b, 0, brief, 0, 4, stream));
  OK(hipFreeAsync(brief, stream));
  OK(hipMemcpyWithStream(&value, b, 4, hipMemcpyDeviceToHost, stream));
  CHECK(value == 0x11112233);
  INVALID(hipMemcpyDtoD(a, b, 9));
  INVALID(hipMemsetD32(a, 0, 3));
}

static void a_reset_ends_streams_and_allocations(void) {
  hipStream_t stream = new_stream();
  int* memory = new_ints(1);
  OK(hipDeviceReset());
  GIVES(hipErrorContextIsDestroyed, hipStreamSynchronize(stream));
  INVALID(hipFree(memory));
  CHECK(fetch(new_ints(1)) == 0);
}

int main(void) {
  properties_and_attributes_agree();
  pointers_know_their_allocations();
  rows_keep_their_pitch();
  each_form_of_copy_and_fill_moves_its_bytes();
  a_reset_ends_streams_and_allocations();
}
