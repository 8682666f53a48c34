// HIP's older 16-bit brain float, which converts from a float only when told to.
#pragma once

#include <hip/hip_runtime.h>

struct hip_bfloat16 {
  uint16_t data;

  enum truncate_t { truncate };

  hip_bfloat16() = default;
  explicit hip_bfloat16(float value) : data(hip_rt::Brain16::narrow(value)) {}
  hip_bfloat16(float value, truncate_t) : data(value != value ? 0x7fff : __float_as_uint(value) >> 16) {}
  operator float() const { return hip_rt::Brain16::widen(data); }
  hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }

  static hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
  static hip_bfloat16 round_to_bfloat16(float value, truncate_t) { return {value, truncate}; }
};

#define HIP_RT_OPERATOR(op)                                                                                  \
  inline hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { return hip_bfloat16(float(a) op float(b)); } \
  inline hip_bfloat16& operator op##=(hip_bfloat16& a, hip_bfloat16 b) { return a = a op b; }
HIP_RT_OPERATOR(+) HIP_RT_OPERATOR(-) HIP_RT_OPERATOR(*) HIP_RT_OPERATOR(/)
#undef HIP_RT_OPERATOR

inline hip_bfloat16 operator-(hip_bfloat16 a) { return hip_bfloat16(-float(a)); }
inline hip_bfloat16& operator++(hip_bfloat16& a) { return a = float(a) + 1; }
inline hip_bfloat16& operator--(hip_bfloat16& a) { return a = float(a) - 1; }
inline hip_bfloat16 operator++(hip_bfloat16& a, int) { const auto old = a; return ++a, old; }
inline hip_bfloat16 operator--(hip_bfloat16& a, int) { const auto old = a; return --a, old; }

// AMD's header adds these too, since a call would otherwise be ambiguous.
namespace std {
inline bool isnan(hip_bfloat16 a) { return (a.data & 0x7fff) > 0x7f80; }
inline bool isinf(hip_bfloat16 a) { return (a.data & 0x7fff) == 0x7f80; }
}  // namespace std
