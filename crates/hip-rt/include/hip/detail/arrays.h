// Arrays: a part of hip_runtime_api.h.
//
// hip-rt has none. These names are here for programs that mention them, and that ask for
// hipDeviceAttributeImageSupport before they use them.
#pragma once

#define hipArrayDefault 0x0
#define hipArrayLayered 0x1
#define hipArraySurfaceLoadStore 0x2
#define hipArrayCubemap 0x4
#define hipArrayTextureGather 0x8

typedef const struct hipArray* hipArray_const_t;
typedef struct hipMipmappedArray* hipMipmappedArray_t;
typedef hipMipmappedArray_t hipmipmappedArray;
typedef const struct hipMipmappedArray* hipMipmappedArray_const_t;

typedef enum hipChannelFormatKind {
  hipChannelFormatKindSigned = 0,
  hipChannelFormatKindUnsigned = 1,
  hipChannelFormatKindFloat = 2,
  hipChannelFormatKindNone = 3,
} hipChannelFormatKind;

typedef struct hipChannelFormatDesc {
  int x, y, z, w;
  hipChannelFormatKind f;
} hipChannelFormatDesc;

typedef enum hipArray_Format {
  HIP_AD_FORMAT_UNSIGNED_INT8 = 0x01,
  HIP_AD_FORMAT_UNSIGNED_INT16 = 0x02,
  HIP_AD_FORMAT_UNSIGNED_INT32 = 0x03,
  HIP_AD_FORMAT_SIGNED_INT8 = 0x08,
  HIP_AD_FORMAT_SIGNED_INT16 = 0x09,
  HIP_AD_FORMAT_SIGNED_INT32 = 0x0a,
  HIP_AD_FORMAT_HALF = 0x10,
  HIP_AD_FORMAT_FLOAT = 0x20,
} hipArray_Format;

typedef struct HIP_ARRAY_DESCRIPTOR {
  size_t Width, Height;
  hipArray_Format Format;
  unsigned NumChannels;
} HIP_ARRAY_DESCRIPTOR;

typedef struct HIP_ARRAY3D_DESCRIPTOR {
  size_t Width, Height, Depth;
  hipArray_Format Format;
  unsigned NumChannels, Flags;
} HIP_ARRAY3D_DESCRIPTOR;

static inline hipChannelFormatDesc hipCreateChannelDesc(int x, int y, int z, int w,
                                                        hipChannelFormatKind kind) {
  hipChannelFormatDesc channels = {x, y, z, w, kind};
  return channels;
}

static inline hipChannelFormatDesc hipCreateChannelDescHalf(void) {
  return hipCreateChannelDesc(16, 0, 0, 0, hipChannelFormatKindFloat);
}

static inline hipChannelFormatDesc hipCreateChannelDescHalf1(void) { return hipCreateChannelDescHalf(); }

static inline hipChannelFormatDesc hipCreateChannelDescHalf2(void) {
  return hipCreateChannelDesc(16, 16, 0, 0, hipChannelFormatKindFloat);
}

static inline hipChannelFormatDesc hipCreateChannelDescHalf4(void) {
  return hipCreateChannelDesc(16, 16, 16, 16, hipChannelFormatKindFloat);
}

// All of these give hipErrorNotSupported.
hipError_t hipMallocArray(hipArray_t* array, const hipChannelFormatDesc* channels, size_t width,
                          size_t height HIP_RT_DEFAULT(0), unsigned flags HIP_RT_DEFAULT(0));
hipError_t hipMalloc3DArray(hipArray_t* array, const hipChannelFormatDesc* channels, hipExtent extent,
                            unsigned flags);
hipError_t hipFreeArray(hipArray_t array);
hipError_t hipArrayCreate(hipArray_t* array, const HIP_ARRAY_DESCRIPTOR* shape);
hipError_t hipArray3DCreate(hipArray_t* array, const HIP_ARRAY3D_DESCRIPTOR* shape);
hipError_t hipArrayDestroy(hipArray_t array);
hipError_t hipArrayGetInfo(hipChannelFormatDesc* channels, hipExtent* extent, unsigned* flags,
                           hipArray_t array);
hipError_t hipArrayGetDescriptor(HIP_ARRAY_DESCRIPTOR* shape, hipArray_t array);
hipError_t hipArray3DGetDescriptor(HIP_ARRAY3D_DESCRIPTOR* shape, hipArray_t array);
hipError_t hipMallocMipmappedArray(hipMipmappedArray_t* levels, const hipChannelFormatDesc* channels,
                                   hipExtent extent, unsigned count, unsigned flags HIP_RT_DEFAULT(0));
hipError_t hipGetMipmappedArrayLevel(hipArray_t* array, hipMipmappedArray_const_t levels, unsigned level);
hipError_t hipFreeMipmappedArray(hipMipmappedArray_t levels);
hipError_t hipMipmappedArrayCreate(hipMipmappedArray_t* levels, HIP_ARRAY3D_DESCRIPTOR* shape, unsigned count);
hipError_t hipMipmappedArrayGetLevel(hipArray_t* array, hipMipmappedArray_t levels, unsigned level);
hipError_t hipMipmappedArrayDestroy(hipMipmappedArray_t levels);
hipError_t hipGetChannelDesc(hipChannelFormatDesc* channels, hipArray_const_t array);
hipError_t hipMemcpyToArray(hipArray_t to, size_t x, size_t y, const void* from, size_t bytes,
                            hipMemcpyKind kind);
hipError_t hipMemcpyFromArray(void* to, hipArray_const_t from, size_t x, size_t y, size_t bytes,
                              hipMemcpyKind kind);
hipError_t hipMemcpy2DArrayToArray(hipArray_t to, size_t toX, size_t toY, hipArray_const_t from, size_t fromX,
                                   size_t fromY, size_t width, size_t height, hipMemcpyKind kind);
hipError_t hipMemcpy2DToArray(hipArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                              size_t width, size_t height, hipMemcpyKind kind);
hipError_t hipMemcpy2DToArrayAsync(hipArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                                   size_t width, size_t height, hipMemcpyKind kind,
                                   hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemcpy2DFromArray(void* to, size_t pitch, hipArray_const_t from, size_t x, size_t y,
                                size_t width, size_t height, hipMemcpyKind kind);
hipError_t hipMemcpy2DFromArrayAsync(void* to, size_t pitch, hipArray_const_t from, size_t x, size_t y,
                                     size_t width, size_t height, hipMemcpyKind kind,
                                     hipStream_t stream HIP_RT_DEFAULT(0));
hipError_t hipMemcpyHtoA(hipArray_t to, size_t offset, const void* from, size_t bytes);
hipError_t hipMemcpyAtoH(void* to, hipArray_t from, size_t offset, size_t bytes);
hipError_t hipMemcpyDtoA(hipArray_t to, size_t offset, hipDeviceptr_t from, size_t bytes);
hipError_t hipMemcpyAtoD(hipDeviceptr_t to, hipArray_t from, size_t offset, size_t bytes);
hipError_t hipMemcpyAtoA(hipArray_t to, size_t toOffset, hipArray_t from, size_t fromOffset, size_t bytes);
hipError_t hipMemcpyHtoAAsync(hipArray_t to, size_t offset, const void* from, size_t bytes, hipStream_t stream);
hipError_t hipMemcpyAtoHAsync(void* to, hipArray_t from, size_t offset, size_t bytes, hipStream_t stream);

#ifdef __cplusplus
extern "C++" {
namespace hip_rt {

// The scalar in a vector type, or the type itself.
template <class T> auto channel_of(int) -> decltype(T::x);
template <class T> T channel_of(long);

}  // namespace hip_rt

// For a scalar, or a vector of up to four.
template <class T> hipChannelFormatDesc hipCreateChannelDesc() {
  typedef decltype(hip_rt::channel_of<T>(0)) Channel;
  const int bits = 8 * sizeof(Channel), count = sizeof(T) / sizeof(Channel);
  const hipChannelFormatKind kind = Channel(0.5) != Channel(0) ? hipChannelFormatKindFloat
                                    : Channel(-1) < Channel(1) ? hipChannelFormatKindSigned
                                                               : hipChannelFormatKindUnsigned;
  return hipCreateChannelDesc(bits, bits * (count > 1), bits * (count > 2), bits * (count > 3), kind);
}
}
#endif
