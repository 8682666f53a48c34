// Casts between any two dtypes, by the rules of `c10_core::Element::cast`. It serves the ones that
// ops do not compute on: complex, float8, and the wider unsigned integers.
//
// A thread reads several elements as REAL, which holds the source's exactly, and then writes them. So
// it asks for each dtype once, and not for every element.
#include "aten/common.h"

using namespace aten;

using Real = REAL;

// A signed 8-bit format with subnormals.
struct Float8 {
  uint32_t mantissa_bits, bias;
  // The code of the greatest finite value. Infinity, if there is one, and NaNs follow it.
  uint32_t max;
  // Whether the code of negative zero is the one NaN.
  bool unsigned_zero;

  static ATEN_INLINE Float8 of(int dtype) {
    if (dtype == E5M2) return {2, 15, 0x7b, false};
    if (dtype == E4M3FN) return {3, 7, 0x7e, false};
    return dtype == E5M2FNUZ ? Float8{2, 16, 0x7f, true} : Float8{3, 8, 0x7f, true};
  }

  // With its fields in a float's places, a code is off only by the difference of the biases.
  ATEN_INLINE float decode(uint32_t bits) const {
    const uint32_t code = bits & 0x7f;
    const float size = __uint_as_float(code << (23 - mantissa_bits)) * __uint_as_float((254 - bias) << 23);
    const float any = code <= max ? size : code == 0x7c ? INFINITY : NAN;
    return unsigned_zero && bits == 0x80 ? NAN : __uint_as_float(__float_as_uint(any) | (bits & 0x80) << 24);
  }

  // A sum with a float whose last bit is worth the gap between codes rounds to a whole number of gaps.
  // Rounding up to the next binade carries into the exponent by itself.
  ATEN_INLINE uint8_t encode(float value) const {
    const float size = fminf(fabsf(value), 0x1p20f);
    const uint32_t dropped = 23 - mantissa_bits, least_normal = (128 - bias) << 23;
    const uint32_t binade = ::max(__float_as_uint(size) & 0x7f800000, least_normal), large = binade + (dropped << 23);
    const uint32_t gaps = __float_as_uint(size + __uint_as_float(large)) - large;
    const uint32_t code = value != value ? 0x7f + unsigned_zero : ::min(((binade - least_normal) >> dropped) + gaps, max + 1);
    return code < unsigned_zero ? 0 : code | (__float_as_uint(value) >> 24 & 0x80);
  }
};

// As `Float8::encode`, for the two formats that newer GPUs round to by themselves. They saturate, where we do not.
template <int Dtype> ATEN_INLINE uint8_t encode_common(float value) {
#if __CUDA_ARCH__ >= 890
  uint16_t pair;
  if constexpr (Dtype == E5M2) asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
  else asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
  const bool fits = Dtype == E5M2 ? fabsf(value) < 61440 : fabsf(value) <= 464;
  return fits ? pair : (Dtype == E5M2 && value == value ? 0x7c : 0x7f) | (__float_as_uint(value) >> 24 & 0x80);
#else
  return Float8::of(Dtype).encode(value);
#endif
}

// The unsigned format that is all exponent. A tie rounds up, unless it is subnormal.
ATEN_INLINE float decode_power(unsigned bits) {
  return bits == 255 ? NAN : __uint_as_float(bits == 0 ? 1 << 22 : bits << 23);
}
ATEN_INLINE uint8_t encode_power(float value) {
  const unsigned exponent = __float_as_uint(value) >> 23 & 0xff, mantissa = __float_as_uint(value) & 0x7fffff;
  return min(exponent + (mantissa > 1 << 22 || (mantissa == 1 << 22 && exponent > 0)), 255u);
}

// A complex number. One of 16 bytes may be aligned only as its parts are.
template <class Part> using Parts = Array<Part, 2>;

// N runs of V elements. A run of several is an aligned vector on both sides.
template <int N, int V> struct Runs {
  char* to[N];
  const char* from[N];
  Real real[N * V], imaginary[N * V];

  template <class Stored, class Decode> ATEN_INLINE void read(Decode decode) {
    Vector<Stored, V> runs[N];
#pragma unroll
    for (int n = 0; n < N; ++n) {
      if constexpr (V == 1) runs[n][0] = *reinterpret_cast<const Stored*>(from[n]);
      else runs[n] = load_vector<V>(reinterpret_cast<const Stored*>(from[n]));
    }
#pragma unroll
    for (int i = 0; i < N * V; ++i) imaginary[i] = 0, real[i] = decode(runs[i / V][i % V], imaginary[i]);
  }
  template <class Stored> ATEN_INLINE void read() {
    read<Stored>([](Stored x, Real&) { return convert<Real>(x); });
  }
  template <class Part> ATEN_INLINE void read_complex() {
    read<Parts<Part>>([](Parts<Part> x, Real& second) { return second = convert<Real>(x[1]), convert<Real>(x[0]); });
  }

  template <class Encode> ATEN_INLINE void write(Encode encode) const {
    using Stored = decltype(encode(Real(), Real()));
#pragma unroll
    for (int n = 0; n < N; ++n) {
      Vector<Stored, V> run;
#pragma unroll
      for (int k = 0; k < V; ++k) run[k] = encode(real[n * V + k], imaginary[n * V + k]);
      if constexpr (V == 1) *reinterpret_cast<Stored*>(to[n]) = run[0];
      else store_vector(reinterpret_cast<Stored*>(to[n]), run);
    }
  }
  template <class Stored> ATEN_INLINE void write() const {
    write([](Real x, Real) { return convert<Stored>(x); });
  }
  template <class Part> ATEN_INLINE void write_complex() const {
    write([](Real x, Real y) { return Parts<Part>{{convert<Part>(x), convert<Part>(y)}}; });
  }

  // It knows the dtypes for which `gpu.rs` picks this REAL.
  ATEN_INLINE void read_as(int dtype) {
    if constexpr (is_same<Real, float>) {
      switch (dtype) {
        case ATEN_FLOAT: return read<float>();
        case ATEN_HALF: return read<__half>();
        case ATEN_BFLOAT16: return read<__hip_bfloat16>();
        case COMPLEX_HALF: return read_complex<__half>();
        case COMPLEX_FLOAT: return read_complex<float>();
        case E8M0FNU: return read<uint8_t>([](uint8_t x, Real&) { return decode_power(x); });
        default: return read<uint8_t>([format = Float8::of(dtype)](uint8_t x, Real&) { return format.decode(x); });
      }
    } else if constexpr (is_same<Real, double>) {
      dtype == ATEN_DOUBLE ? read<double>() : read_complex<double>();
    } else if constexpr (is_same<Real, uint64_t>) {
      dtype == UINT32 ? read<uint32_t>() : read<uint64_t>();
    } else {
      switch (dtype) {
        case ATEN_CHAR: return read<int8_t>();
        case ATEN_SHORT: return read<int16_t>();
        case ATEN_INT: return read<int32_t>();
        case ATEN_LONG: return read<int64_t>();
        case UINT16: return read<uint16_t>();
        default: return read<uint8_t>();
      }
    }
  }

  ATEN_INLINE void write_as(int dtype) const {
    if (dtype == ATEN_BOOL) return write([](Real x, Real y) { return uint8_t(x != 0 || y != 0); });
    switch (dtype) {
#define CASE(number, Stored) \
  case number: return write<Stored>();
      CASE(ATEN_BYTE, uint8_t) CASE(ATEN_CHAR, int8_t) CASE(ATEN_SHORT, int16_t) CASE(ATEN_INT, int32_t)
      CASE(ATEN_LONG, int64_t) CASE(UINT16, uint16_t) CASE(UINT32, uint32_t)
      CASE(ATEN_HALF, __half) CASE(ATEN_BFLOAT16, __hip_bfloat16) CASE(ATEN_FLOAT, float) CASE(ATEN_DOUBLE, double)
      case UINT64:
        return write([](Real x, Real) -> uint64_t {
          if constexpr (is_floating<Real>) return x > 0 ? __double2ull_rz(x) : 0;
          else return x;
        });
      case COMPLEX_HALF: return write_complex<__half>();
      case COMPLEX_FLOAT: return write_complex<float>();
      case COMPLEX_DOUBLE: return write_complex<double>();
      case E5M2: return write([](Real x, Real) { return encode_common<E5M2>(x); });
      case E4M3FN: return write([](Real x, Real) { return encode_common<E4M3FN>(x); });
      case E8M0FNU: return write([](Real x, Real) { return encode_power(x); });
      default: return write([format = Float8::of(dtype)](Real x, Real) { return format.encode(x); });
    }
  }
};

// The positions are those of runs, from `first` up to `end`.
#define PARAMETERS char* out, int out_dtype, const char* source, int dtype, int64_t first, int64_t end

template <int V, class Locate> ATEN_INLINE void cast(PARAMETERS, Locate locate) {
  await_previous_kernel();
  constexpr int per_block = THREADS * RUNS;
  for (first += int64_t(blockIdx.x) * per_block + threadIdx.x; first < end; first += int64_t(gridDim.x) * per_block) {
    Runs<RUNS, V> runs;
#pragma unroll
    for (int n = 0; n < RUNS; ++n) {
      // Past the end a run is repeated, so that no load waits behind a branch.
      const auto at = locate(first + n * THREADS < end ? first + n * THREADS : first);
      runs.to[n] = out + at[0], runs.from[n] = source + at[1];
    }
    runs.read_as(dtype);
    runs.write_as(out_dtype);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) cast_packed(PARAMETERS, Array<int64_t, 2> steps) {
  cast<RUN>(out, out_dtype, source, dtype, first, end, [=](int64_t at) { return Array<int64_t, 2>{{at * steps[0], at * steps[1]}}; });
}

extern "C" __global__ void __launch_bounds__(THREADS) cast_strided(PARAMETERS, Offsets<OPERANDS> offsets) {
  cast<1>(out, out_dtype, source, dtype, first, end, [&](int64_t at) { return offsets.at(at); });
}
