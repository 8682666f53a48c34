// The last step of randperm: the first thread of each run of equal keys shuffles it.
#include "aten/common.h"
#include "philox/philox.h"

extern "C" __global__ void shuffle_ties(int64_t* order, const int64_t* keys, int64_t count,
                                        philox::Reservation reserved) {
  for (int64_t first = aten::thread_index(); first < count; first += aten::thread_count()) {
    if (first > 0 && keys[first - 1] == keys[first]) continue;
    uint32_t size = 1;
    while (first + size < count && keys[first + size] == keys[first]) ++size;

    philox::Engine engine(reserved, first);
    for (; size > 1; --size) {
      int64_t &last = order[first + size - 1], &other = order[first + engine.next() % size];
      const int64_t moved = last;
      last = other, other = moved;
    }
  }
}
