// C++ forms of the runtime's functions, which take typed pointers and variables.
#pragma once

template <class T> hipError_t hipMalloc(T** pointer, size_t bytes) {
  return hipMalloc((void**)pointer, bytes);
}

template <class T> hipError_t hipMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height) {
  return hipMallocPitch((void**)pointer, pitch, width, height);
}

template <class T> hipError_t hipMallocAsync(T** pointer, size_t bytes, hipStream_t stream) {
  return hipMallocAsync((void**)pointer, bytes, stream);
}

template <class T>
hipError_t hipMallocFromPoolAsync(T** pointer, size_t bytes, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync((void**)pointer, bytes, pool, stream);
}

template <class T> hipError_t hipMallocAsync(T** pointer, size_t bytes, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync((void**)pointer, bytes, pool, stream);
}

template <class T> hipError_t hipHostMalloc(T** pointer, size_t bytes, unsigned flags = 0) {
  return hipHostMalloc((void**)pointer, bytes, flags);
}

template <class T> hipError_t hipHostAlloc(T** pointer, size_t bytes, unsigned flags = 0) {
  return hipHostAlloc((void**)pointer, bytes, flags);
}

template <class T> hipError_t hipMallocHost(T** pointer, size_t bytes) {
  return hipMallocHost((void**)pointer, bytes);
}

template <class T>
hipError_t hipMallocManaged(T** pointer, size_t bytes, unsigned flags = hipMemAttachGlobal) {
  return hipMallocManaged((void**)pointer, bytes, flags);
}

template <class T> hipError_t hipHostGetDevicePointer(T** pointer, void* host, unsigned flags) {
  return hipHostGetDevicePointer((void**)pointer, host, flags);
}

namespace hip_rt {

// Makes a `__device__` or `__constant__` variable known to the library, by its address.
template <class T> T& symbol(T& variable) {
  hipRtRegisterVariable((const void*)&variable, sizeof variable);
  return variable;
}

}  // namespace hip_rt

#define HIP_SYMBOL(...) ::hip_rt::symbol(__VA_ARGS__)

template <class T> hipError_t hipGetSymbolAddress(void** address, const T& symbol) {
  return hipGetSymbolAddress(address, (const void*)&HIP_SYMBOL(symbol));
}

template <class T> hipError_t hipGetSymbolSize(size_t* size, const T& symbol) {
  return hipGetSymbolSize(size, (const void*)&HIP_SYMBOL(symbol));
}

template <class T>
hipError_t hipMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice) {
  return hipMemcpyToSymbol((const void*)&HIP_SYMBOL(symbol), from, bytes, offset, kind);
}

template <class T>
hipError_t hipMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                                  hipMemcpyKind kind = hipMemcpyHostToDevice, hipStream_t stream = 0) {
  return hipMemcpyToSymbolAsync((const void*)&HIP_SYMBOL(symbol), from, bytes, offset, kind, stream);
}

template <class T>
hipError_t hipMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  return hipMemcpyFromSymbol(to, (const void*)&HIP_SYMBOL(symbol), bytes, offset, kind);
}

template <class T>
hipError_t hipMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                    hipMemcpyKind kind = hipMemcpyDeviceToHost, hipStream_t stream = 0) {
  return hipMemcpyFromSymbolAsync(to, (const void*)&HIP_SYMBOL(symbol), bytes, offset, kind, stream);
}
