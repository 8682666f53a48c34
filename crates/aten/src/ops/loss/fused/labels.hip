// The loss of each row of logits against its label, and its gradient. A row of the block takes a row.

#include "aten/group.h"
#include "c10/fault.h"

struct Problem {
  int64_t rows, classes, ignore_index, normalizes;
  double smoothing;
};

#define INPUTS const T* __restrict__ logits, const int64_t* labels, const Acc* weights, Problem p
#define FOR_EACH_TOP for (int64_t top = int64_t(blockIdx.x) * blockDim.y; top < p.rows; top += int64_t(gridDim.x) * blockDim.y)

extern "C" __global__ void __launch_bounds__(1024) losses(INPUTS, Acc* out, Acc* measures, c10::Fault* fault) {
  FOR_EACH_TOP {
    // Threads whose row does not count have no elements, and still take part in the sums.
    const int64_t row = top + threadIdx.y, label = row < p.rows ? labels[row] : p.ignore_index;
    const bool counts = label != p.ignore_index && uint64_t(label) < uint64_t(p.classes);
    if (!counts && label != p.ignore_index) c10::report(fault, "label {} is out of range for {} classes", label, p.classes);
    const T* x = logits + row * p.classes;
    const auto fold = [&](Acc total, auto combine, auto term) {
#pragma unroll 8
      for (int64_t i = threadIdx.x; i < (counts ? p.classes : 0); i += blockDim.x) total = combine(total, term(i));
      return reduce_across(total, combine);
    };

    Acc peak = 0, logarithm = 0, loss = 0, shares = 0;
    if (p.normalizes) {
      peak = fold(-INFINITY, Greater{}, [&](int64_t i) { return Acc(x[i]); });
      logarithm = log(fold(0, Sum{}, [&](int64_t i) { return exp(Acc(x[i]) - peak); }));
    }
    const auto weight = [&](int64_t i) { return weights ? weights[i] : Acc(1); };
    const auto surprise = [&](int64_t i) { return (peak - Acc(x[i]) + logarithm) * weight(i); };
    if (p.smoothing > 0) {
      const Acc even = Acc(p.smoothing / p.classes);
      loss = even * fold(0, Sum{}, surprise), shares = even * fold(0, Sum{}, weight);
    }
    if (threadIdx.x > 0 || row >= p.rows) continue;
    const Acc own = Acc(1 - p.smoothing), of_label = counts ? weight(label) : 0;
    const Acc measured[MEASURES] = {peak, logarithm, of_label, shares + own * of_label};
    out[row] = counts ? loss + own * surprise(label) : 0;
    for (int i = 0; i < MEASURES; ++i) measures[row * MEASURES + i] = counts ? measured[i] : 0;
  }
}

extern "C" __global__ void __launch_bounds__(1024)
    gradient(INPUTS, T* __restrict__ out, const Acc* grad, const Acc* measures) {
  FOR_EACH_TOP {
    const int64_t row = top + threadIdx.y;
    if (row >= p.rows) return;
    const int64_t label = labels[row], first = row * p.classes;
    const Acc* measured = measures + row * MEASURES;
    const Acc peak = measured[0], logarithm = measured[1], shares = measured[3], factor = grad[row];
    const Acc even = Acc(p.smoothing / p.classes), own = Acc(1 - p.smoothing) * measured[2];
#pragma unroll 8
    for (int64_t i = threadIdx.x; i < p.classes; i += blockDim.x) {
      const Acc chance = p.normalizes ? exp(Acc(logits[first + i]) - peak - logarithm) : 0;
      const Acc slope = chance * shares - (weights ? even * weights[i] : even) - (i == label ? own : 0);
      out[first + i] = T(label == p.ignore_index ? Acc(0) : slope * factor);
    }
  }
}
