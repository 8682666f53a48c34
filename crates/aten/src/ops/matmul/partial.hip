// The parts of each element of c = alpha * a @ b + beta * c, for few elements with many terms.
// A thread makes one part, from every `parts`-th term. `add_parts` adds them up.

#include "aten/common.h"

using namespace aten;
using Acc = OpMath<T>;

// `elements` leads from an element of c to its first terms in a and b.
extern "C" __global__ void partial_dots(Acc* out, int64_t count, Divider parts, const T* c, const T* a,
                                        int64_t a_step, const T* b, int64_t b_step, int64_t k,
                                        Offsets<2> elements, Acc alpha, Acc beta) {
  for (int64_t at = thread_index(); at < count; at += thread_count()) {
    const int64_t element = parts.div(at), part = parts.mod(at);
    const Array<int64_t, 2> first = elements.at(element);
    Acc sum = 0;
#pragma unroll 4
    for (int64_t term = part; term < k; term += parts.divisor) {
      sum += Acc(a[first[0] + term * a_step]) * Acc(b[first[1] + term * b_step]);
    }
    out[at] = part > 0 || beta == 0 ? alpha * sum : alpha * sum + beta * Acc(c[element]);
  }
}

// Adds the `parts` parts of each element into `fewer`.
extern "C" __global__ void add_parts(Acc* out, int64_t count, Divider fewer, const Acc* in, int64_t parts) {
  for (int64_t at = thread_index(); at < count; at += thread_count()) {
    const Acc* first = in + fewer.div(at) * parts;
    Acc sum = 0;
    for (int64_t part = fewer.mod(at); part < parts; part += fewer.divisor) sum += first[part];
    out[at] = sum;
  }
}
