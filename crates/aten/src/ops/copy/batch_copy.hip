// Many small copies in one launch, one to each row of the grid.
#include "aten/common.h"

using namespace aten;

// Words of `width` bytes along three axes, from the innermost.
struct Copy {
  char* out;
  const char* source;
  int64_t out_steps[3], source_steps[3];
  Divider columns, rows;
  uint32_t count, width;
};

template <class Word> ATEN_INLINE void move(const Copy& copy) {
  for (uint32_t i = thread_index(); i < copy.count; i += thread_count()) {
    const uint32_t line = copy.columns.div(i), column = copy.columns.mod(i);
    const uint32_t layer = copy.rows.div(line), row = copy.rows.mod(line);
    const auto offset = [&](const int64_t* steps) { return column * steps[0] + row * steps[1] + layer * steps[2]; };
    *reinterpret_cast<Word*>(copy.out + offset(copy.out_steps)) =
        *reinterpret_cast<const Word*>(copy.source + offset(copy.source_steps));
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
