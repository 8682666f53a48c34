// Memory pools. This works on every back end.
#include "check.h"

_Static_assert(sizeof(hipMemPoolProps) == 88 && sizeof(hipMemAccessDesc) == 12, "");

static uint64_t figure(hipMemPool_t pool, hipMemPoolAttr id) {
  uint64_t value;
  OK(hipMemPoolGetAttribute(pool, id, &value));
  return value;
}

static hipMemPool_t new_pool(size_t limit) {
  hipMemPool_t pool;
  hipMemPoolProps properties = {.allocType = hipMemAllocationTypePinned,
                                .location = {hipMemLocationTypeDevice, 0}, .maxSize = limit};
  OK(hipMemPoolCreate(&pool, &properties));
  return pool;
}

static void a_pool_counts_and_limits_its_memory(void) {
  hipStream_t stream = new_stream();
  hipMemPool_t pool = new_pool(100);
  void *first, *second;
  uint64_t zero = 0, one = 1;
  OK(hipMallocFromPoolAsync(&first, 60, pool, stream));
  GIVES(hipErrorOutOfMemory, hipMallocFromPoolAsync(&second, 41, pool, stream));
  OK(hipMallocFromPoolAsync(&second, 40, pool, stream));
  OK(hipFreeAsync(first, stream));
  OK(hipMemPoolTrimTo(pool, 0));
  CHECK(figure(pool, hipMemPoolAttrUsedMemCurrent) == 40 && figure(pool, hipMemPoolAttrUsedMemHigh) == 100);
  INVALID(hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemHigh, &one));
  INVALID(hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &zero));
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemHigh, &zero));
  CHECK(figure(pool, hipMemPoolAttrUsedMemHigh) == 0 && figure(pool, hipMemPoolAttrReservedMemHigh) == 100);
  OK(hipMemPoolDestroy(pool));
  INVALID(hipMallocFromPoolAsync(&first, 4, pool, stream));
  OK(hipMemsetD32Async(second, 7, 1, stream));
  CHECK(fetch(second) == 7);
  OK(hipFree(second));
}

static void allocations_come_from_the_current_pool(void) {
  hipMemPool_t usual, current, own = new_pool(0);
  void *first, *second;
  OK(hipDeviceGetDefaultMemPool(&usual, 0));
  OK(hipMallocAsync(&first, 8, 0));
  OK(hipDeviceSetMemPool(0, own));
  OK(hipMallocAsync(&second, 16, 0));
  CHECK(figure(usual, hipMemPoolAttrUsedMemCurrent) == 8 && figure(own, hipMemPoolAttrUsedMemCurrent) == 16);
  OK(hipMemPoolDestroy(own));
  OK(hipDeviceGetMemPool(&current, 0));
  CHECK(current == usual);
  INVALID(hipMemPoolDestroy(usual));
  OK(hipDeviceReset());
  CHECK(figure(usual, hipMemPoolAttrUsedMemCurrent) == 0);
}

static void a_pool_keeps_memory_up_to_its_threshold(void) {
  hipStream_t stream = new_stream();
  hipMemPool_t pool = new_pool(0);
  uint64_t threshold = 64;
  void *first, *again, *large;
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  OK(hipMallocFromPoolAsync(&first, 64, pool, stream));
  OK(hipFreeAsync(first, stream));
  OK(hipMallocFromPoolAsync(&again, 64, pool, stream));
  OK(hipMallocFromPoolAsync(&large, 128, pool, stream));
  CHECK(again == first);
  OK(hipFreeAsync(large, stream));
  OK(hipFreeAsync(again, stream));
  OK(hipDeviceSynchronize());
  CHECK(figure(pool, hipMemPoolAttrUsedMemCurrent) == 0 && figure(pool, hipMemPoolAttrReservedMemCurrent) == 64);
  OK(hipMemPoolTrimTo(pool, 0));
  CHECK(figure(pool, hipMemPoolAttrReservedMemCurrent) == 0);
}

static void a_pool_keeps_its_settings(void) {
  hipMemPool_t pool = new_pool(0);
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtNone};
  uint64_t threshold = UINT64_MAX;
  int reuse[2] = {0, 5};
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolReuseAllowOpportunistic, reuse));
  CHECK(figure(pool, hipMemPoolAttrReleaseThreshold) == threshold && reuse[0] == 1 && reuse[1] == 5);
  GIVES(hipErrorInvalidDevice, hipMemPoolSetAccess(pool, &access, 1));
  OK(hipMemPoolGetAccess(&access.flags, pool, &access.location));
  CHECK(access.flags == hipMemAccessFlagsProtReadWrite);
}

int main(void) {
  a_pool_counts_and_limits_its_memory();
  allocations_come_from_the_current_pool();
  a_pool_keeps_memory_up_to_its_threshold();
  a_pool_keeps_its_settings();
}
