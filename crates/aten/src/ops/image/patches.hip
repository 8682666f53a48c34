// Adds up the patches that cover each element of an image.

#include "aten/common.h"

using namespace aten;

struct Axis {
  int64_t size, count, kernel, stride, padding, dilation;
};

// Calls `body` with each patch that covers a position, and the place of that position in it.
template <class Body> ATEN_INLINE void for_each_cover(const Axis& axis, int64_t at, Body body) {
  const int64_t padded = at + axis.padding, behind = padded - (axis.kernel - 1) * axis.dilation - 1;
  for (int64_t patch = behind < 0 ? 0 : behind / axis.stride + 1; patch < axis.count; ++patch) {
    const int64_t offset = padded - patch * axis.stride;
    if (offset < 0) return;
    if (axis.dilation == 1) body(patch, offset);
    else if (offset % axis.dilation == 0) body(patch, offset / axis.dilation);
  }
}

extern "C" __global__ void fold(T* __restrict__ out, const T* __restrict__ patches, Axis rows, Axis columns, int64_t count) {
  for (int64_t i = thread_index(); i < count; i += thread_count()) {
    const int64_t line = i / columns.size, plane = line / rows.size;
    OpMath<T> sum = 0;
    for_each_cover(rows, line - plane * rows.size, [&](int64_t row, int64_t down) {
      for_each_cover(columns, i - line * columns.size, [&](int64_t column, int64_t across) {
        const int64_t tap = (plane * rows.kernel + down) * columns.kernel + across;
        sum += OpMath<T>(patches[(tap * rows.count + row) * columns.count + column]);
      });
    });
    out[i] = T(sum);
  }
}
