// A binary search for each value. It stays inside its row even if that is not sorted.

#include "aten/common.h"

using namespace aten;

// `Job` in search.rs.
struct Job {
  int64_t count, each, length, right;
};

extern "C" __global__ void search(int64_t* out, const T* sequence, const T* values, Job job) {
  for (int64_t i = thread_index(); i < job.count; i += thread_count()) {
    const T* row = sequence + i / job.each * job.length;
    const OpMath<T> value = convert<OpMath<T>>(values[i]);
    int64_t low = is_nan(value) ? job.length : 0, high = job.length;
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      const OpMath<T> element = convert<OpMath<T>>(row[middle]);
      if (job.right ? element <= value : element < value) low = middle + 1;
      else high = middle;
    }
    out[i] = low;
  }
}
