// Evenly spaced numbers. `sequence.rs` has the same formulas, and says what they mean.
#include "aten/common.h"

using namespace aten;

extern "C" __global__ void integers(T* out, int64_t count, uint64_t start, uint64_t step) {
  for (int64_t i = thread_index(); i < count; i += thread_count()) out[i] = convert<T>(int64_t(start + step * i));
}

extern "C" __global__ void reals(T* out, int64_t count, double start, double step, double end, int64_t halfway,
                                 int rounds) {
  for (int64_t i = thread_index(); i < count; i += thread_count()) {
    double distance = __dmul_rn(step, i < halfway ? i : i + 1 - count);
    if (rounds) distance = convert<double>(convert<T>(distance));
    out[i] = convert<T>((i < halfway ? start : end) + distance);
  }
}
