// The ten dtypes that ops compute on, and casts between them.
#pragma once

#define ATEN_INLINE __device__ __forceinline__

// Expands `X(number, type)` for each dtype. The numbers are those of `ScalarType`.
#define ATEN_FOR_EACH_DTYPE(X)                                                                 \
  X(ATEN_BYTE, uint8_t) X(ATEN_CHAR, int8_t) X(ATEN_SHORT, int16_t) X(ATEN_INT, int32_t)       \
  X(ATEN_LONG, int64_t) X(ATEN_HALF, __half) X(ATEN_FLOAT, float) X(ATEN_DOUBLE, double)       \
  X(ATEN_BOOL, bool) X(ATEN_BFLOAT16, __hip_bfloat16)

namespace aten {

using hip_rt::is_same;

template <bool, class A, class B> struct Choice { using type = A; };
template <class A, class B> struct Choice<false, A, B> { using type = B; };
template <bool Condition, class A, class B> using Conditional = typename Choice<Condition, A, B>::type;

template <class T> constexpr bool is_reduced = is_same<T, __half> || is_same<T, __hip_bfloat16>;
template <class T> constexpr bool is_floating = is_reduced<T> || hip_rt::is_real<T>;
template <class T> constexpr bool is_integral = !is_floating<T> && !is_same<T, bool>;

// The type in which arithmetic on T is done.
template <class T> using OpMath = Conditional<is_reduced<T>, float, T>;

// The first bytes of `from`, as a `To`.
template <class To, class From> ATEN_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) <= sizeof(From), "the result would have bytes of no value");
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <class T> ATEN_INLINE bool is_nan(T x) {
  const OpMath<T> wide = static_cast<OpMath<T>>(x);
  return wide != wide;
}

// Converts as `Tensor::to` does. A float saturates at 32 or 64 bits on its way to an integer, and
// NaN gives 0. Anything passes through float on its way to a 16-bit float.
template <class To, class From> ATEN_INLINE To convert(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_reduced<From>) {
    return convert<To>(static_cast<float>(x));
  } else if constexpr (is_reduced<To>) {
    return To(static_cast<float>(x));
  } else if constexpr (is_floating<From> && is_integral<To>) {
    constexpr bool wide = sizeof(To) == 8 || is_same<To, uint8_t> || is_same<To, uint32_t>;
    if (x != x) return 0;
    if constexpr (is_same<From, float>) return To(wide ? __float2ll_rz(x) : __float2int_rz(x));
    else return To(wide ? __double2ll_rz(x) : __double2int_rz(x));
  } else {
    return static_cast<To>(x);
  }
}

// The greatest and the least value, which are infinite for floats.
template <class T> ATEN_INLINE T highest() {
  if constexpr (is_floating<T>) return T(INFINITY);
  else if constexpr (T(-1) > T(0)) return T(-1);
  else return T(~0ull >> (65 - 8 * sizeof(T)));
}
template <class T> ATEN_INLINE T lowest() {
  if constexpr (is_floating<T>) return T(-INFINITY);
  else if constexpr (T(-1) > T(0)) return T(0);
  else return T(-highest<T>() - 1);
}

// Reads element `index` of an array whose dtype is known only at run time.
template <class To> ATEN_INLINE To load_as(const void* data, int dtype, int64_t index = 0) {
  switch (dtype) {
#define ATEN_CASE(number, Type) \
  case number: return convert<To>(static_cast<const Type*>(data)[index]);
    ATEN_FOR_EACH_DTYPE(ATEN_CASE)
#undef ATEN_CASE
  }
  return convert<To>(0);
}

// Writes element `index` of such an array.
template <class From> ATEN_INLINE void store_as(void* data, int dtype, From value, int64_t index = 0) {
  switch (dtype) {
#define ATEN_CASE(number, Type) \
  case number: static_cast<Type*>(data)[index] = convert<Type>(value); break;
    ATEN_FOR_EACH_DTYPE(ATEN_CASE)
#undef ATEN_CASE
  }
}

}  // namespace aten
