// C++ forms of the functions in occupancy.h, which take a kernel by its name.
#pragma once

namespace hip_rt {
namespace hosted {

// An argument from this namespace lets a call find `enrol`, which launch.h declares later, if at all.
struct AskedAbout {
  operator const char*() const { return "given by its address"; }
};

template <class T> auto address_of(T kernel, int) -> decltype(enrol(kernel, AskedAbout())) {
  return enrol(kernel, AskedAbout());
}

template <class T> const void* address_of(T kernel, long) { return (const void*)kernel; }

}  // namespace hosted
}  // namespace hip_rt

template <class T> hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, T* kernel) {
  return hipFuncGetAttributes(attributes, hip_rt::hosted::address_of(kernel, 0));
}

template <class T> hipError_t hipFuncSetCacheConfig(T* kernel, hipFuncCache_t config) {
  return hipFuncSetCacheConfig(hip_rt::hosted::address_of(kernel, 0), config);
}

template <class T> hipError_t hipFuncSetSharedMemConfig(T* kernel, hipSharedMemConfig config) {
  return hipFuncSetSharedMemConfig(hip_rt::hosted::address_of(kernel, 0), config);
}

template <class T>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, T kernel, int threads,
                                                                 size_t sharedBytes, unsigned flags = 0) {
  const void* address = hip_rt::hosted::address_of(kernel, 0);
  return hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, address, threads, sharedBytes, flags);
}

template <class T>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, T kernel, int threads,
                                                        size_t sharedBytes) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, sharedBytes, 0);
}

template <class T>
inline hipError_t hipOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, T kernel,
                                                             size_t sharedBytes = 0, int limit = 0,
                                                             unsigned flags = 0) {
  const hipFunction_t function = (hipFunction_t)hip_rt::hosted::address_of(kernel, 0);
  return hipModuleOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, sharedBytes, limit, flags);
}

template <class T>
hipError_t hipOccupancyMaxPotentialBlockSize(int* grid, int* block, T kernel, size_t sharedBytes = 0,
                                             int limit = 0) {
  return hipOccupancyMaxPotentialBlockSizeWithFlags(grid, block, kernel, sharedBytes, limit, 0);
}

// `shared_bytes` gives the dynamic shared memory for a block of some size.
template <class Bytes, class T>
inline hipError_t hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(int* grid, int* block, T kernel,
                                                                         Bytes shared_bytes, int limit = 0,
                                                                         unsigned flags = 0) {
  int device, warp, multiprocessors;
  hipError_t status = hipOccupancyMaxPotentialBlockSizeWithFlags(grid, block, kernel, 0, limit, flags);
  if (!status) status = hipGetDevice(&device);
  if (!status) status = hipDeviceGetAttribute(&warp, hipDeviceAttributeWarpSize, device);
  if (!status) status = hipDeviceGetAttribute(&multiprocessors, hipDeviceAttributeMultiprocessorCount, device);
  if (status) return status;
  int best_threads = 0, best_blocks = 0;
  for (int threads = limit > 0 && limit < 1024 ? limit : 1024; threads > 0; threads = (threads - 1) / warp * warp) {
    int blocks;
    status = hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes(threads));
    if (status) return status;
    if (blocks * threads > best_blocks * best_threads) best_threads = threads, best_blocks = blocks;
  }
  *grid = best_blocks * multiprocessors;
  *block = best_threads;
  return hipSuccess;
}

template <class Bytes, class T>
inline hipError_t hipOccupancyMaxPotentialBlockSizeVariableSMem(int* grid, int* block, T kernel,
                                                                Bytes shared_bytes, int limit = 0) {
  return hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(grid, block, kernel, shared_bytes, limit);
}
