// What a transform needs beside the library's work, on packed rows of `length` complex numbers.

#include "aten/common.h"

using namespace aten;

struct Weights {
  // For the numbers from 1 up to `pairs`, and for the others.
  double paired, single;
  int64_t pairs;
  // The factors of the imaginary parts of those two kinds.
  double paired_imaginary, single_imaginary;
};

extern "C" __global__ void weigh(T* out, const T* x, int64_t count, Divider length, Weights weights) {
  for (int64_t i = thread_index(); i < count; i += thread_count()) {
    const int64_t place = length.mod(i);
    const bool is_paired = place >= 1 && place <= weights.pairs;
    const T factor = T(is_paired ? weights.paired : weights.single);
    const T imaginary = T(is_paired ? weights.paired_imaginary : weights.single_imaginary);
    out[2 * i] = x[2 * i] * factor;
    out[2 * i + 1] = imaginary == 0 ? T(0) : x[2 * i + 1] * imaginary;
  }
}
