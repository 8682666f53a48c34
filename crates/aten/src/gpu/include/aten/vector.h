// Arrays in registers, and moving them with the widest loads.
#pragma once

#include "aten/dtype.h"

namespace aten {

template <class T, int N> struct Array {
  T values[N];

  ATEN_INLINE T& operator[](int i) { return values[i]; }
  ATEN_INLINE const T& operator[](int i) const { return values[i]; }
};

// The number of elements in the widest load.
template <class T> constexpr int lanes = ATEN_VECTOR_BYTES / sizeof(T);

// An array that is aligned to its size, or to the widest load if that is less. N is a power of two.
template <class T, int N = lanes<T>>
struct alignas(N * sizeof(T) < ATEN_VECTOR_BYTES ? N * sizeof(T) : ATEN_VECTOR_BYTES) Vector {
  T values[N];

  ATEN_INLINE T& operator[](int i) { return values[i]; }
  ATEN_INLINE const T& operator[](int i) const { return values[i]; }
};

// Whole words of the size of a `V`. Compilers would move a vector of narrow elements piecemeal.
template <class V>
using Words = Conditional<sizeof(V) % 4 == 0, Vector<uint32_t, (sizeof(V) + 3) / 4>,
                          Conditional<sizeof(V) == 2, uint16_t, uint8_t>>;

ATEN_INLINE bool is_aligned(const void* address, unsigned bytes = ATEN_VECTOR_BYTES) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

// The address must be aligned as the vector is.
template <int N, class T> ATEN_INLINE Vector<T, N> load_vector(const T* address) {
  return bit_cast<Vector<T, N>>(*reinterpret_cast<const Words<Vector<T, N>>*>(address));
}

template <int N, class T> ATEN_INLINE void store_vector(T* address, const Vector<T, N>& vector) {
  *reinterpret_cast<Words<Vector<T, N>>*>(address) = bit_cast<Words<Vector<T, N>>>(vector);
}

}  // namespace aten
