// The backward passes of the row ops, for the rows that held.hip does not take. A row is read several
// times, and all but the first find it in the cache.

#include "rules.h"

struct Rows {
  int64_t count;
  Divider length, groups, channel;
  double eps;
};

// A row of the block takes a row of the tensors. `x` is a softmax's result, or a norm's input.
extern "C" __global__ void __launch_bounds__(1024)
    row_gradient(T* out, Acc* measures, const T* grad, const T* x, const Acc* weight, Rows rows) {
  for (int64_t top = int64_t(blockIdx.x) * blockDim.y; top < rows.count; top += int64_t(gridDim.x) * blockDim.y) {
    // Threads past the last row have no elements, and still take part in the sums.
    const int64_t row = top + threadIdx.y, length = rows.length.divisor;
    const int64_t first = row * length, end = row < rows.count ? length : 0;
    const auto sum = [&](auto term) {
      Acc total = 0;
#pragma unroll 4
      for (int64_t i = threadIdx.x; i < end; i += blockDim.x) total += term(first + i);
      return reduce_across(total, Sum{});
    };
    const auto write = [&](auto value) {
#pragma unroll 4
      for (int64_t i = threadIdx.x; i < end; i += blockDim.x) out[first + i] = T(value(first + i));
    };

    if constexpr (is_same<Rule, PlainSoftmax>) {
      const Acc along = sum([&](int64_t at) { return Acc(grad[at]) * Acc(x[at]); });
      write([&](int64_t at) { return Acc(x[at]) * (Acc(grad[at]) - along); });
    } else if constexpr (is_same<Rule, LogSoftmax>) {
      const Acc total = sum([&](int64_t at) { return Acc(grad[at]); });
      write([&](int64_t at) { return Acc(grad[at]) - exp(Acc(x[at])) * total; });
    } else {
      const int64_t own = rows.groups.mod(row) * length - first;
      const auto weighted = [&](int64_t at) {
        if (weight == nullptr) return Acc(grad[at]);
        // A plain product could fuse with the subtraction of its rounded mean, and then equal terms would not cancel.
        return fma(Acc(grad[at]), weight[Rule::by_channel ? rows.channel.div(at + own) : at - first], Acc(0));
      };
      const Acc mean = Rule::centered ? sum([&](int64_t at) { return Acc(x[at]); }) / length : 0;
      const Acc shift = Rule::centered ? sum(weighted) / length : 0;
      const auto centered = [&](int64_t at) { return Acc(x[at]) - mean; };
      const Acc factor = rsqrt(sum([&](int64_t at) { return centered(at) * centered(at); }) / length + Acc(rows.eps));
      const Acc along = sum([&](int64_t at) { return weighted(at) * (centered(at) * factor); }) / length;
      write([&](int64_t at) { return (weighted(at) - shift - centered(at) * factor * along) * factor; });
      if (threadIdx.x == 0 && end > 0) measures[2 * row] = mean, measures[2 * row + 1] = factor;
    }
  }
}

// A thread takes one column of PART lines, where a line is the rows that the weight spans.
extern "C" __global__ void affine_gradient(Acc* out, const T* grad, const T* x, const Acc* measures, Rows rows) {
  const int64_t groups = rows.groups.divisor, width = groups * rows.length.divisor, lines = rows.count / groups;
  for (int64_t task = thread_index(); task < (lines + PART - 1) / PART * width; task += thread_count()) {
    const int64_t part = task / width, column = task - part * width, group = rows.length.div(column);
    const int64_t end = (part + 1) * PART < lines ? (part + 1) * PART : lines;
    Acc of_weight = 0, of_bias = 0;
#pragma unroll 8
    for (int64_t line = part * PART; line < end; ++line) {
      const Acc* measured = measures + 2 * (line * groups + group);
      const Acc term = Acc(grad[line * width + column]);
      of_weight += term * ((Acc(x[line * width + column]) - measured[0]) * measured[1]);
      of_bias += term;
    }
    out[2 * part * width + column] = of_weight;
    out[(2 * part + 1) * width + column] = of_bias;
  }
}
