// Many small copies in one launch, one to each row of the grid.
#include "aten/common.h"

using namespace aten;

// Rows of packed words, of `width` bytes each.
struct Copy {
  char* out;
  const char* source;
  int64_t out_step, source_step;
  Divider columns;
  uint32_t count, width;
};

template <class Word> ATEN_INLINE void move(const Copy& copy) {
  for (uint32_t i = thread_index(); i < copy.count; i += thread_count()) {
    const uint32_t row = copy.columns.div(i), column = copy.columns.mod(i);
    reinterpret_cast<Word*>(copy.out + row * copy.out_step)[column] =
        reinterpret_cast<const Word*>(copy.source + row * copy.source_step)[column];
  }
}

extern "C" __global__ void batch_copy(Array<Copy, PER_LAUNCH> copies) {
  const Copy copy = copies[blockIdx.y];
  switch (copy.width) {
    case ATEN_VECTOR_BYTES: return move<Vector<uint32_t>>(copy);
    case 8: return move<uint64_t>(copy);
    case 4: return move<uint32_t>(copy);
    case 2: return move<uint16_t>(copy);
    default: return move<uint8_t>(copy);
  }
}
