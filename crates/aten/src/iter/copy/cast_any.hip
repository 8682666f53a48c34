// Casts between any two dtypes, by the rules of `c10_core::Element::cast`. It serves the ones that
// ops do not compute on: complex, float8, and the wider unsigned integers.
#include "aten/common.h"

using namespace aten;

// A signed 8-bit format with subnormals.
struct Float8 {
  int mantissa_bits, bias;
  // The code of the greatest finite value. Infinity, if there is one, and NaNs follow it.
  int max;
  // Whether the code of negative zero is the one NaN.
  bool unsigned_zero;

  static ATEN_INLINE Float8 of(int dtype) {
    if (dtype == E5M2) return {2, 15, 0x7b, false};
    if (dtype == E4M3FN) return {3, 7, 0x7e, false};
    return dtype == E5M2FNUZ ? Float8{2, 16, 0x7f, true} : Float8{3, 8, 0x7f, true};
  }

  // The base-2 logarithm of the gap between values in a binade. Binade 0 has the subnormals too.
  ATEN_INLINE int gap(int binade) const { return binade + 1 - bias - mantissa_bits; }

  ATEN_INLINE float decode(int bits) const {
    const int code = bits & 0x7f, binade = ::max(code >> mantissa_bits, 1) - 1;
    if (unsigned_zero && bits == 0x80) return NAN;
    const float size = code <= max   ? ldexpf(code - (binade << mantissa_bits), gap(binade))
                       : code == 0x7c ? INFINITY
                                      : NAN;
    return bits & 0x80 ? -size : size;
  }

  ATEN_INLINE uint8_t encode(float value) const {
    const int sign = __float_as_uint(value) >> 24 & 0x80, exponent = int(__float_as_uint(value) >> 23 & 0xff) - 127;
    const int binade = ::min(::max(exponent + bias - 1, 0), 32);
    // Rounding up to the next binade carries into the exponent by itself.
    const float code = (binade << mantissa_bits) + rintf(ldexpf(fabsf(value), -gap(binade)));
    if (unsigned_zero) return !(code <= max) ? 0x80 : code == 0 ? 0 : sign | int(code);
    return sign | (value != value ? 0x7f : code > max ? max + 1 : int(code));
  }
};

// The unsigned format that is all exponent. A tie rounds up, unless it is subnormal.
ATEN_INLINE float decode_power(unsigned bits) {
  return bits == 255 ? NAN : __uint_as_float(bits == 0 ? 1 << 22 : bits << 23);
}
ATEN_INLINE uint8_t encode_power(float value) {
  const unsigned exponent = __float_as_uint(value) >> 23 & 0xff, mantissa = __float_as_uint(value) & 0x7fffff;
  return min(exponent + (mantissa > 1 << 22 || (mantissa == 1 << 22 && exponent > 0)), 255u);
}

template <class Part> ATEN_INLINE Part part(const void* element, int index = 0) {
  return static_cast<const Part*>(element)[index];
}

template <class Part, class Real> ATEN_INLINE void store_complex(void* element, Real real, double imaginary) {
  static_cast<Part*>(element)[0] = convert<Part>(real);
  static_cast<Part*>(element)[1] = convert<Part>(imaginary);
}

template <class Real> ATEN_INLINE void store(void* element, int dtype, Real real, double imaginary = 0) {
  uint8_t* const byte = static_cast<uint8_t*>(element);
  switch (dtype) {
    case ATEN_BOOL: *byte = real != 0 || imaginary != 0; break;
    case COMPLEX_HALF: store_complex<__half>(element, real, imaginary); break;
    case COMPLEX_FLOAT: store_complex<float>(element, real, imaginary); break;
    case COMPLEX_DOUBLE: store_complex<double>(element, real, imaginary); break;
    case E5M2: case E4M3FN: case E5M2FNUZ: case E4M3FNUZ: *byte = Float8::of(dtype).encode(real); break;
    case E8M0FNU: *byte = encode_power(real); break;
    case UINT16: *static_cast<uint16_t*>(element) = convert<uint16_t>(real); break;
    case UINT32: *static_cast<uint32_t*>(element) = convert<uint32_t>(real); break;
    case UINT64:
      if constexpr (is_floating<Real>) *static_cast<uint64_t*>(element) = real > 0 ? __double2ull_rz(real) : 0;
      else *static_cast<uint64_t*>(element) = real;
      break;
    default: store_as(element, dtype, real);
  }
}

extern "C" __global__ void cast_any(char* out, int out_dtype, const char* source, int dtype, int64_t count,
                                    Offsets<OPERANDS> offsets) {
  for (int64_t position = thread_index(); position < count; position += thread_count()) {
    const Array<int64_t, OPERANDS> at = offsets.at(position);
    void* const to = out + at[0];
    const void* const from = source + at[1];
    double real, imaginary = 0;
    switch (dtype) {
      case ATEN_HALF: case ATEN_FLOAT: case ATEN_DOUBLE: case ATEN_BFLOAT16: real = load_as<double>(from, dtype); break;
      case COMPLEX_HALF: case COMPLEX_FLOAT: case COMPLEX_DOUBLE: {
        const int of_parts = dtype == COMPLEX_HALF ? ATEN_HALF : dtype == COMPLEX_FLOAT ? ATEN_FLOAT : ATEN_DOUBLE;
        real = load_as<double>(from, of_parts), imaginary = load_as<double>(from, of_parts, 1);
        break;
      }
      case E5M2: case E4M3FN: case E5M2FNUZ: case E4M3FNUZ: real = Float8::of(dtype).decode(part<uint8_t>(from)); break;
      case E8M0FNU: real = decode_power(part<uint8_t>(from)); break;
      case UINT16: real = part<uint16_t>(from); break;
      case UINT32: case UINT64:
        store(to, out_dtype, dtype == UINT32 ? part<uint32_t>(from) : part<uint64_t>(from));
        continue;
      default:
        store(to, out_dtype, load_as<int64_t>(from, dtype));
        continue;
    }
    store(to, out_dtype, real, imaginary);
  }
}
