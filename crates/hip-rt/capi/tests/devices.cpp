// Settings, peers and occupancy, on two emulated devices.
#include <hip/hip_runtime.h>

#include "check.h"

static_assert(sizeof(hipFuncAttributes) == 56);

__global__ void store(int* to, int value) { *to = value; }
template <class T> __global__ void never_launched(T*) {}

static int attribute(hipDeviceAttribute_t id) {
  int value;
  OK(hipDeviceGetAttribute(&value, id, 1));
  return value;
}

static void properties_and_attributes_agree() {
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 1));
#define SAME(field, id) CHECK(device.field > 0 && (int)device.field == attribute(hipDeviceAttribute##id))
  SAME(regsPerBlock, MaxRegistersPerBlock);
  SAME(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
  SAME(totalConstMem, TotalConstantMemory);
  SAME(pciBusID, PciBusId);
  SAME(asyncEngineCount, AsyncEngineCount);
  SAME(memoryClockRate, MemoryClockRate);
  SAME(memoryBusWidth, MemoryBusWidth);
  SAME(hostNativeAtomicSupported, HostNativeAtomicSupported);
  SAME(singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio);
  SAME(concurrentManagedAccess, ConcurrentManagedAccess);
  SAME(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem);
  SAME(cooperativeLaunch, CooperativeLaunch);
  SAME(directManagedMemAccessFromHost, DirectManagedMemAccessFromHost);
  SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiProcessor);
  SAME(hostRegisterSupported, HostRegisterSupported);
  CHECK(attribute(hipDeviceAttributeComputeMode) == hipComputeModeDefault);
  CHECK(!attribute(hipDeviceAttributeIntegrated) && !attribute(hipDeviceAttributeMaxTexture1DWidth));
}

static void a_device_is_found_by_its_address() {
  char text[13];
  int device, major, minor;
  OK(hipDeviceGetPCIBusId(text, sizeof text, 1));
  OK(hipDeviceGetByPCIBusId(&device, text));
  OK(hipDeviceComputeCapability(&major, &minor, device));
  CHECK(device == 1 && major == 9 && minor == 0);
  INVALID(hipDeviceGetPCIBusId(text, 12, 1));
  INVALID(hipDeviceGetByPCIBusId(&device, "0000:7f:00.0"));
}

static void settings_belong_to_a_device_until_it_is_reset() {
  unsigned flags;
  size_t limit;
  hipFuncCache_t cache;
  hipSharedMemConfig banks;
  OK(hipSetDeviceFlags(hipDeviceScheduleYield | hipDeviceMapHost));
  OK(hipDeviceSetLimit(hipLimitStackSize, 4096));
  OK(hipDeviceSetCacheConfig(hipFuncCachePreferL1));
  OK(hipDeviceSetSharedMemConfig(hipSharedMemBankSizeEightByte));
  INVALID(hipSetDeviceFlags(hipDeviceScheduleSpin | hipDeviceScheduleYield));
  INVALID(hipDeviceSetLimit(hipLimitStackSize, 1 << 20));
  GIVES(hipErrorUnsupportedLimit, hipDeviceGetLimit(&limit, hipLimitRange));
  OK(hipGetDeviceFlags(&flags));
  OK(hipDeviceGetLimit(&limit, hipLimitStackSize));
  OK(hipDeviceGetCacheConfig(&cache));
  OK(hipDeviceGetSharedMemConfig(&banks));
  CHECK(flags == hipDeviceScheduleYield && limit == 4096 && cache == hipFuncCachePreferL1);
  CHECK(banks == hipSharedMemBankSizeFourByte);
  OK(hipSetDevice(1));
  OK(hipGetDeviceFlags(&flags));
  OK(hipSetDevice(0));
  OK(hipDeviceReset());
  OK(hipDeviceGetLimit(&limit, hipLimitStackSize));
  CHECK(flags == 0 && limit == 1024);
}

static void a_kernel_reaches_its_peer() {
  int can;
  OK(hipDeviceCanAccessPeer(&can, 0, 0));
  CHECK(!can);
  OK(hipDeviceCanAccessPeer(&can, 1, 0));
  CHECK(can);
  OK(hipDeviceGetP2PAttribute(&can, hipDevP2PAttrNativeAtomicSupported, 1, 0));
  CHECK(can);
  GIVES(hipErrorInvalidDevice, hipDeviceCanAccessPeer(&can, 0, 2));
  GIVES(hipErrorInvalidDevice, hipDeviceEnablePeerAccess(0, 0));
  int* value = new_ints(1);
  OK(hipSetDevice(1));
  GIVES(hipErrorPeerAccessNotEnabled, hipDeviceDisablePeerAccess(0));
  INVALID(hipDeviceEnablePeerAccess(0, 1));
  OK(hipDeviceEnablePeerAccess(0, 0));
  GIVES(hipErrorPeerAccessAlreadyEnabled, hipDeviceEnablePeerAccess(0, 0));
  hipLaunchKernelGGL(store, 1, 1, 0, 0, value, 7);
  CHECK(fetch(value) == 7);
  OK(hipDeviceDisablePeerAccess(0));
  OK(hipSetDevice(0));
}

static int blocks_of(int threads, size_t shared_bytes) {
  int blocks;
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, never_launched<int>, threads, shared_bytes));
  return blocks;
}

static void occupancy_counts_threads_and_shared_memory() {
  int grid, block;
  hipFuncAttributes kernel;
  CHECK(blocks_of(256, 0) == 8 && blocks_of(250, 0) == 8 && blocks_of(1, 0) == 32);
  CHECK(blocks_of(64, 100 << 10) == 2 && blocks_of(64, 1 << 20) == 0 && blocks_of(1025, 0) == 0);
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, never_launched<char>));
  CHECK(block == 1024 && grid == 2 * attribute(hipDeviceAttributeMultiprocessorCount));
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, (const void*)store, 0, 600));
  CHECK(block == 512);
  INVALID(hipOccupancyMaxActiveBlocksPerMultiprocessor(&grid, store, 0, 0));
  GIVES(hipErrorInvalidDeviceFunction, hipOccupancyMaxPotentialBlockSize(&grid, &block, nullptr));
  OK(hipFuncGetAttributes(&kernel, never_launched<float>));
  CHECK(kernel.maxThreadsPerBlock == 1024 && kernel.binaryVersion == 90);
  OK(hipFuncSetCacheConfig(store, hipFuncCachePreferShared));
  OK(hipFuncSetSharedMemConfig((void*)store, hipSharedMemBankSizeFourByte));
}

int main() {
  setenv("HIP_RT_EMULATED_DEVICES", "2", 1);
  properties_and_attributes_agree();
  a_device_is_found_by_its_address();
  settings_belong_to_a_device_until_it_is_reset();
  a_kernel_reaches_its_peer();
  occupancy_counts_threads_and_shared_memory();
}
