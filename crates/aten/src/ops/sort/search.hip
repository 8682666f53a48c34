// A binary search for each value. It stays inside its row even if that is not sorted.

#include "aten/common.h"

using namespace aten;

// `Job` in search.rs.
struct Job {
  int64_t count, each, length, right;
};

template <class Index> ATEN_INLINE Index place_of(OpMath<T> value, const T* row, Index length, bool right) {
  Index low = is_nan(value) ? length : 0, high = length;
  while (low < high) {
    const Index middle = low + (high - low) / 2;
    const OpMath<T> element = convert<OpMath<T>>(row[middle]);
    if (right ? element <= value : element < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

extern "C" __global__ void search(int64_t* out, const T* sequence, const T* values, Job job) {
  for (int64_t i = thread_index(); i < job.count; i += thread_count()) {
    const T* row = i < job.each ? sequence : sequence + i / job.each * job.length;
    const OpMath<T> value = convert<OpMath<T>>(values[i]);
    if (job.length >> 32) out[i] = place_of<uint64_t>(value, row, job.length, job.right);
    else out[i] = place_of<uint32_t>(value, row, job.length, job.right);
  }
}
