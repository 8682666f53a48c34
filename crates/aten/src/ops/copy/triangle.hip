// Clears the elements, of `words` words each, that are not on the diagonals from `low` to `high`.
// The offsets are an element's place in bytes, its row and its column.
#include "aten/common.h"

extern "C" __global__ void clear(char* out, int words, int64_t count, int64_t low, int64_t high,
                                 aten::Offsets<3> offsets) {
  for (int64_t position = aten::thread_index(); position < count; position += aten::thread_count()) {
    const auto at = offsets.at(position);
    if (const int64_t diagonal = at[2] - at[1]; diagonal < low || diagonal > high) {
      T* const element = reinterpret_cast<T*>(out + at[0]);
      element[0] = element[words - 1] = 0;
    }
  }
}
