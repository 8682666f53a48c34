// The loss of each row of logits against its label, and its gradient. A row of the block takes a row.

#include "aten/group.h"
#include "c10/fault.h"

struct Problem {
  int64_t rows, classes, ignore_index, normalizes;
  double smoothing;
};

#define INPUTS const T* logits, const int64_t* labels, const Acc* weights, Problem p
#define FOR_EACH_TOP for (int64_t top = int64_t(blockIdx.x) * blockDim.y; top < p.rows; top += int64_t(gridDim.x) * blockDim.y)

constexpr int V = lanes<T>, LOADS = 4;

// A row as aligned pieces, with a few single elements at each end.
struct Cut {
  int64_t head, pieces, singles;

  ATEN_INLINE Cut(const T* row, int64_t length, bool has_pieces = true) {
    head = has_pieces ? min(int64_t(-(reinterpret_cast<uintptr_t>(row) / sizeof(T)) % V), length) : length;
    pieces = (length - head) / V;
    singles = length - pieces * V;
  }

  ATEN_INLINE int64_t single(int64_t number) const { return number < head ? number : number + pieces * V; }
  ATEN_INLINE int64_t piece(int64_t number) const { return head + number * V; }

  // This thread's next pieces. Past the end it reads the first again, so that no load waits behind a branch.
  ATEN_INLINE void load(Piece<> (&own)[LOADS], const T* row, int64_t first) const {
#pragma unroll
    for (int u = 0; u < LOADS; ++u) own[u].load(row + piece(first + u * blockDim.x < pieces ? first + u * blockDim.x : first));
  }
};

// The greatest of some logits, and the sum of the exponentials below that.
struct Exponentials {
  Acc peak = -INFINITY, sum = 0;

  ATEN_INLINE void raise(Acc other) {
    const Acc higher = fmax(peak, other);
    sum *= exp(peak - softmax_base(higher)), peak = higher;
  }

  // Takes in this thread's share of a row, in one pass.
  ATEN_INLINE void add(const T* row, int64_t length) {
    const Cut cut(row, length);
    for (int64_t first = threadIdx.x; first < cut.pieces; first += LOADS * blockDim.x) {
      Piece<> own[LOADS];
      cut.load(own, row, first);
      Acc greatest = peak;
#pragma unroll
      for (int i = 0; i < LOADS * V; ++i) greatest = fmax(greatest, own[i / V][i % V]);
      raise(greatest);
#pragma unroll
      for (int u = 0; u < LOADS; ++u) {
        Acc part = 0;
#pragma unroll
        for (int k = 0; k < V; ++k) part += exp(own[u][k] - softmax_base(peak));
        if (first + u * blockDim.x < cut.pieces) sum += part;
      }
    }
    for (int64_t number = threadIdx.x; number < cut.singles; number += blockDim.x) {
      const Acc logit = Acc(row[cut.single(number)]);
      raise(logit);
      sum += exp(logit - softmax_base(peak));
    }
  }
};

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
      Exponentials own;
      own.add(x, counts ? p.classes : 0);
      peak = reduce_across(own.peak, Greater{});
      own.raise(peak);
      logarithm = log(reduce_across(own.sum, Sum{}));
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

// `out` may be the logits themselves.
extern "C" __global__ void __launch_bounds__(1024)
    gradient(INPUTS, T* out, const Acc* grad, const Acc* measures) {
  FOR_EACH_TOP {
    const int64_t row = top + threadIdx.y;
    if (row >= p.rows) return;
    const int64_t label = labels[row], first = row * p.classes;
    const Acc* measured = measures + row * MEASURES;
    const Acc peak = measured[0], logarithm = measured[1], shares = measured[3], factor = grad[row];
    const Acc even = Acc(p.smoothing / p.classes), own = Acc(1 - p.smoothing) * measured[2];
    const auto result = [&](Acc logit, int64_t i, bool is_label) {
      const Acc chance = p.normalizes ? exp(logit - peak - logarithm) : 0;
      const Acc slope = chance * shares - (weights ? even * weights[i] : even) - (is_label ? own : 0);
      return T(label == p.ignore_index ? Acc(0) : slope * factor);
    };
    const bool reads = p.normalizes && label != p.ignore_index;
    const Cut cut(out + first, p.classes, is_aligned(logits));
    Vector<T>* const to = reinterpret_cast<Vector<T>*>(out + first + cut.head);
    for (int64_t start = threadIdx.x; start < cut.pieces; start += LOADS * blockDim.x) {
      Piece<> pieces[LOADS];
      if (reads) cut.load(pieces, logits + first, start);
#pragma unroll
      for (int u = 0; u < LOADS; ++u) {
        if (start + u * blockDim.x >= cut.pieces) break;
        const int64_t at = cut.piece(start + u * blockDim.x);
        const int of_label = min(uint64_t(label) - uint64_t(at), uint64_t(V));
        Vector<T> results;
#pragma unroll
        for (int k = 0; k < V; ++k) results[k] = result(pieces[u][k], at + k, k == of_label);
        store_vector(to[start + u * blockDim.x].values, results);
      }
    }
    for (int64_t number = threadIdx.x; number < cut.singles; number += blockDim.x) {
      const int64_t i = cut.single(number);
      out[first + i] = result(Acc(logits[first + i]), i, i == label);
    }
  }
}
