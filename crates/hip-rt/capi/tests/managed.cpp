// Managed and registered memory, with kernels of the program's own.
#include <hip/hip_runtime.h>

#include "check.h"

__global__ void twice(int* values) { values[threadIdx.x] *= 2; }

static void host_and_kernels_share_managed_memory() {
  int *values, *mapped, *on_device = new_ints(4);
  hipPointerAttribute_t found;
  hipStream_t stream = new_stream();
  OK(hipMallocManaged(&values, 16));
  for (int at = 0; at < 4; ++at) values[at] = at;
  OK(hipMemAdvise(values, 16, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
  OK(hipStreamAttachMemAsync(stream, values));
  OK(hipMemPrefetchAsync(values + 1, 12, 0, stream));
  hipLaunchKernelGGL(twice, 1, 4, 0, stream, values);
  OK(hipStreamSynchronize(stream));
  CHECK(values[3] == 6);
  OK(hipMemcpy(on_device, values, 16, hipMemcpyDeviceToDevice));
  OK(hipMemset(values, 0, 16));
  CHECK(fetch(on_device + 2) == 4 && values[2] == 0);
  OK(hipPointerGetAttributes(&found, values + 1));
  CHECK(found.type == hipMemoryTypeManaged && found.isManaged && found.device == 0);
  CHECK(found.hostPointer == values + 1 && found.devicePointer == values + 1);

  INVALID(hipMallocManaged(&mapped, 0));
  INVALID(hipMallocManaged(&mapped, 4, hipMemAttachSingle));
  GIVES(hipErrorOutOfMemory, hipMallocManaged(&mapped, -1));
  INVALID(hipMemPrefetchAsync(values + 1, 16, 0));
  INVALID(hipMemPrefetchAsync(on_device, 4, 0));
  GIVES(hipErrorInvalidDevice, hipMemPrefetchAsync(values, 4, 1000));
  INVALID(hipMemAdvise(values, 4, (hipMemoryAdvise)7, 0));
  INVALID(hipStreamAttachMemAsync(nullptr, values));
  INVALID(hipStreamAttachMemAsync(stream, values, 8));
  INVALID(hipHostFree(values));
  OK(hipFree(values));
  INVALID(hipFree(values));
}

static int common(hipMemRangeAttribute id, const char* from, size_t bytes) {
  int value;
  OK(hipMemRangeGetAttribute(&value, sizeof value, id, from, bytes));
  return value;
}

static void advice_holds_for_whole_pages() {
  const size_t page = 4096;
  char* text;
  int devices[3];
  OK(hipMallocManaged(&text, 3 * page));
  OK(hipMemAdvise(text, 3 * page, hipMemAdviseSetReadMostly, 0));
  OK(hipMemAdvise(text + page + 1, 1, hipMemAdviseUnsetReadMostly, 0));
  CHECK(!common(hipMemRangeAttributeReadMostly, text, page + 1));
  CHECK(common(hipMemRangeAttributeReadMostly, text + 2 * page, page));
  OK(hipMemPrefetchAsync(text + page - 1, 2, hipCpuDeviceId));
  CHECK(common(hipMemRangeAttributeLastPrefetchLocation, text, 2 * page) == hipCpuDeviceId);
  CHECK(common(hipMemRangeAttributeLastPrefetchLocation, text, 3 * page) == hipInvalidDeviceId);
  OK(hipMemAdvise(text, page, hipMemAdviseSetAccessedBy, 0));
  OK(hipMemAdvise(text, page, hipMemAdviseSetAccessedBy, hipCpuDeviceId));
  void* values[] = {devices};
  size_t room = sizeof devices;
  hipMemRangeAttribute id = hipMemRangeAttributeAccessedBy;
  OK(hipMemRangeGetAttributes(values, &room, &id, 1, text, page));
  CHECK(devices[0] == hipCpuDeviceId && devices[1] == 0 && devices[2] == hipInvalidDeviceId);
  INVALID(hipMemRangeGetAttribute(devices, 8, hipMemRangeAttributeReadMostly, text, 1));
}

static void registered_memory_counts_as_pinned() {
  static int values[8] = {1, 2, 3, 4, 5};
  int* mapped;
  unsigned flags;
  hipPointerAttribute_t found;
  OK(hipHostRegister(values + 1, 16, hipHostRegisterMapped));
  OK(hipHostGetFlags(&flags, values + 2));
  OK(hipPointerGetAttributes(&found, values + 1));
  CHECK(flags == hipHostRegisterMapped && found.type == hipMemoryTypeHost);
  GIVES(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(values, 8, 0));
  GIVES(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(values + 4, 8, 0));
  GIVES(hipErrorHostMemoryNotRegistered, hipHostUnregister(values + 2));
  INVALID(hipHostRegister(values, 0, 0));
  INVALID(hipHostRegister(values, 4, 0x100));
  INVALID(hipHostRegister(new_ints(1), 4, 0));
  INVALID(hipHostFree(values + 1));
  OK(hipHostGetDevicePointer(&mapped, values + 1, 0));
  hipLaunchKernelGGL(twice, 1, 4, 0, 0, mapped);
  OK(hipHostUnregister(values + 1));
  CHECK(values[0] == 1 && values[4] == 10);
  INVALID(hipHostGetFlags(&flags, values + 1));
}

static void pinned_memory_keeps_its_flags() {
  int* pinned;
  unsigned flags;
  OK(hipHostMalloc(&pinned, 4, hipHostMallocWriteCombined));
  OK(hipHostGetFlags(&flags, pinned));
  CHECK(flags == hipHostMallocWriteCombined);
  GIVES(hipErrorHostMemoryNotRegistered, hipHostUnregister(pinned));
  OK(hipMallocHost(&pinned, 4));
  OK(hipFreeHost(pinned));
}

static void a_reset_frees_managed_memory() {
  int* values;
  OK(hipMallocManaged(&values, 4));
  OK(hipDeviceReset());
  INVALID(hipFree(values));
}

int main() {
  host_and_kernels_share_managed_memory();
  advice_holds_for_whole_pages();
  registered_memory_counts_as_pinned();
  pinned_memory_keeps_its_flags();
  a_reset_frees_managed_memory();
}
