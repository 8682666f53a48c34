// For each entry of repeat_interleave's result, the one that it is a copy of.

#include "aten/common.h"
#include "c10/fault.h"

// `ends` has the running sums of the repeats. Whatever they are, each owner is below `entries`.
extern "C" __global__ void owners(int64_t* out, int64_t total, const int64_t* ends, int64_t entries,
                                  c10::Fault* fault) {
  for (int64_t i = aten::thread_index(); i < entries; i += aten::thread_count()) {
    const int64_t start = i ? ends[i - 1] : 0, count = uint64_t(ends[i]) - uint64_t(start);
    if (count < 0) {
      c10::report(fault, "repeat_interleave: cannot repeat an entry {} times", count);
    } else if (ends[i] < start) {
      c10::report(fault, "repeat_interleave: the sum of the repeats overflows");
    } else if (i == entries - 1 && ends[i] != total) {
      c10::report(fault, "repeat_interleave: the repeats add up to {}, not {}", ends[i], total);
    }
  }
  for (int64_t i = aten::thread_index(); i < total; i += aten::thread_count()) {
    int64_t low = 0, high = entries - 1;
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      if (ends[middle] > i) high = middle;
      else low = middle + 1;
    }
    out[i] = low;
  }
}
