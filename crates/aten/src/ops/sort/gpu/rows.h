// What the sorting kernels share: contiguous rows, whose elements are read as integers of their
// width. See Note [Sorting by keys]. Every clamp is for Note [Kernels trust no contents].
#pragma once

#include "aten/collective.h"
#include "aten/common.h"

using namespace aten;

using Key = Conditional<sizeof(T) == 8, uint64_t, uint32_t>;

// A key has as many bits as an element.
constexpr Key GREATEST = ~Key(0) >> 8 * (sizeof(Key) - sizeof(T));

ATEN_INLINE Key bits_of(T element) { return Key(element) & GREATEST; }

// `Order` in mod.rs.
struct Order {
  uint64_t sign, infinity, flip;

  ATEN_INLINE Key key(T element) const {
    const Key bits = bits_of(element), high = sign, magnitude = bits & ~high;
    const Key number = bits & high ? high - magnitude : high + magnitude;
    const Key real = magnitude > Key(infinity) ? GREATEST : number;
    const Key ascending = infinity == 0 ? bits ^ high : real;
    return (ascending ^ Key(flip)) & GREATEST;
  }

  // The element that has this key. Only a zero or a NaN has to be read again.
  ATEN_INLINE T element(Key key, const T* original) const {
    const Key ascending = (key ^ Key(flip)) & GREATEST, high = sign;
    if (infinity == 0) return T(ascending ^ high);
    if (ascending == high || ascending == GREATEST) return *original;
    return T(ascending > high ? ascending - high : high | (high - ascending));
  }
};

// An address in device memory that stays in registers. The compiler would work it out again for each
// of a thread's elements.
template <class V> ATEN_INLINE V* held(V* address) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

// One row of `Rows`.
struct Results {
  T* values;
  int64_t* indices;
  const T* input;
  const int64_t* origins;
  uint32_t last, k;
  Order order;

  // Makes an element the result at `place`, if there is such a place.
  ATEN_INLINE void write(uint32_t place, Key key, uint32_t index) const {
    if (place >= k) return;
    values[place] = order.element(key, input + min(index, last));
    indices[place] = origins ? origins[min(index, last)] : int64_t(index);
  }
};

// Every kernel's first argument.
struct Rows {
  T* values;
  int64_t* indices;
  const T* input;
  // The index that stands for each element of the input, or null for its own.
  const int64_t* origins;
  // There are `count` rows of `length` elements, and of `k` results.
  int64_t count, length, k;
  Order order;

  ATEN_INLINE const T* row(int64_t number) const { return input + number * length; }

  ATEN_INLINE Results results(int64_t number) const {
    const int64_t* const own = origins ? origins + number * length : nullptr;
    return {held(values + number * k), held(indices + number * k), row(number), own, uint32_t(length - 1), uint32_t(k), order};
  }
};
