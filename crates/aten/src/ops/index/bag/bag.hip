// Reduces bags of a table's rows. Each thread takes one column of one bag, in order, so it needs no atomics.

#include "aten/common.h"
#include "c10/fault.h"

using namespace aten;

// As `BagMode` in options.rs.
enum class Mode : int { sum, mean, greatest };

// The rows that a thread keeps in flight.
constexpr int batch = 4;

// Only a maximum has `winners`, and only a sum may have `factors`. `padding` is -1 if there is none.
extern "C" __global__ void reduce_bags(T* out, int64_t* winners, int64_t count, Divider width, const T* table,
                                       int64_t rows, int64_t stride, const int64_t* indices, const T* factors,
                                       int64_t length, const int64_t* offsets, int64_t offset_count,
                                       int64_t padding, int mode, c10::Fault* fault) {
  using M = OpMath<T>;
  for (int64_t at = thread_index(); at < count; at += thread_count()) {
    const int64_t bag = width.div(at), column = at - bag * width.divisor;
    int64_t start = offsets[bag], end = bag + 1 < offset_count ? offsets[bag + 1] : length;
    if (bag == 0 && start != 0) {
      c10::report(fault, "embedding_bag: the first offset must be 0, and is {}", start);
      start = end = 0;
    } else if (start < 0 || start > end || end > length) {
      c10::report(fault, "embedding_bag: a bag cannot go from {} to {} of the indices", start, end);
      start = end = 0;
    }

    M result = 0;
    int64_t members = 0, winner = -1;
    for (; start < end; start += batch) {
      int64_t found[batch];
      M values[batch];
#pragma unroll
      for (int u = 0; u < batch; ++u) found[u] = start + u < end ? indices[start + u] : -1;
#pragma unroll
      for (int u = 0; u < batch; ++u) {
        const bool valid = uint64_t(found[u]) < uint64_t(rows);
        if (!valid && start + u < end) c10::report(fault, "index {} is out of range for size {}", found[u], rows);
        if (!valid || found[u] == padding) found[u] = -1;
        values[u] = found[u] < 0 ? M(0) : convert<M>(table[found[u] * stride + column]);
      }
#pragma unroll
      for (int u = 0; u < batch; ++u) {
        if (found[u] < 0) continue;
        if (Mode(mode) != Mode::greatest) {
          result += factors ? convert<M>(factors[start + u]) * values[u] : values[u];
        } else if (members == 0 || values[u] > result) {
          result = values[u], winner = found[u];
        }
        ++members;
      }
    }
    out[at] = convert<T>(Mode(mode) == Mode::mean && members > 1 ? result / M(members) : result);
    if (winners) winners[at] = winner;
  }
}

// The bag of each index, and the number of rows in each bag. The indices after the last bag make one more.
extern "C" __global__ void describe_bags(int64_t* owners, int64_t* sizes, int64_t bags, const int64_t* indices,
                                         int64_t length, const int64_t* offsets, int64_t offset_count, int64_t padding) {
  const auto edge = [&](int64_t bag) { return bag < offset_count ? min(max(offsets[bag], int64_t(0)), length) : length; };
  for (int64_t at = thread_index(); at < length; at += thread_count()) {
    int64_t low = 0;
    for (int64_t high = bags; low < high;) {
      const int64_t middle = (low + high + 1) / 2;
      if (edge(middle) <= at) low = middle;
      else high = middle - 1;
    }
    owners[at] = low;
  }
  for (int64_t bag = thread_index(); bag <= bags; bag += thread_count()) {
    int64_t size = edge(bag + 1) - edge(bag);
    for (int64_t at = edge(bag); padding >= 0 && at < edge(bag + 1); ++at) size -= indices[at] == padding;
    sizes[bag] = size;
  }
}
