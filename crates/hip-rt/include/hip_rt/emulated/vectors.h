// The vector types, aligned as on a GPU, and `dim3`.
#pragma once

#define HIP_RT_VECTORS(name, T)                                                      \
  struct name##1 { T x; typedef T value_type; };                                     \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; typedef T value_type; };           \
  struct name##3 { T x, y, z; typedef T value_type; };                               \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {                       \
    T x, y, z, w;                                                                    \
    typedef T value_type;                                                            \
  };                                                                                 \
  inline name##1 make_##name##1(T x) { return {x}; }                                 \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                 \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HIP_RT_VECTORS(char, signed char)
HIP_RT_VECTORS(uchar, unsigned char)
HIP_RT_VECTORS(short, short)
HIP_RT_VECTORS(ushort, unsigned short)
HIP_RT_VECTORS(int, int)
HIP_RT_VECTORS(uint, unsigned)
HIP_RT_VECTORS(long, long)
HIP_RT_VECTORS(ulong, unsigned long)
HIP_RT_VECTORS(longlong, long long)
HIP_RT_VECTORS(ulonglong, unsigned long long)
HIP_RT_VECTORS(float, float)
HIP_RT_VECTORS(double, double)
#undef HIP_RT_VECTORS

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
