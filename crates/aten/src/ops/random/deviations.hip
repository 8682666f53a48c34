// Reports a standard deviation that is negative or NaN.
#include "aten/common.h"
#include "c10/fault.h"

extern "C" __global__ void check(const T* deviations, int64_t count, c10::Fault* fault) {
  for (int64_t i = aten::thread_index(); i < count; i += aten::thread_count()) {
    if (!(aten::OpMath<T>(deviations[i]) >= 0)) {
      return c10::report(fault, "normal: std must be at least 0, and element {} is not", i);
    }
  }
}
