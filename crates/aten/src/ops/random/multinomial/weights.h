// What multinomial's kernels refuse.
#pragma once

#include "aten/common.h"
#include "c10/fault.h"

using Real = aten::OpMath<T>;

ATEN_INLINE bool is_weight(Real weight) { return weight >= 0 && weight < Real(INFINITY); }

ATEN_INLINE void report_weight(c10::Fault* fault, int64_t row, int64_t column) {
  c10::report(fault, "multinomial: weights must be finite and at least 0, and in row {} number {} is not", row, column);
}

ATEN_INLINE void report_zeros(c10::Fault* fault, int64_t row) {
  c10::report(fault, "multinomial: the weights of row {} are all zero", row);
}
