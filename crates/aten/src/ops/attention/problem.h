// The arguments that all attention kernels take. Each keeps a running softmax: the peak of the
// scores so far, and sums that it rescales whenever the peak rises.
#pragma once

#include "aten/group.h"

// A tensor of [batches, heads, rows, columns], where `group` of the result's heads share each head.
struct Layout {
  int64_t batch, head, row, column;
  Divider group;

  template <class Int> ATEN_INLINE int64_t at(Int in_batch, Int in_head, Int in_row = 0) const {
    return in_batch * batch + group.div(in_head) * head + in_row * row;
  }
};

struct Problem {
  // `matrices` is batches times heads.
  int64_t matrices;
  Divider heads, queries;
  int64_t keys, width, value_width;
  // Query i sees the keys up to i + diagonal.
  int64_t diagonal;
  double scale;
  Layout query, key, value, mask;
  // NO_MASK, BOOLS, FLOATS or ELEMENTS.
  int64_t mask_kind;
  // Null, or a number for each row of the result.
  Acc* logsumexp;

  // How many keys the queries up to this one see.
  ATEN_INLINE int64_t visible(int64_t last_query) const {
    const int64_t count = last_query + diagonal + 1;
    return count < keys ? count : keys;
  }

  // Sets what is added to the scores of the keys `index(i)`, for a query that sees those before
  // `end`, and whose row of the mask begins at `start`.
  template <int N, class Int, class Index>
  ATEN_INLINE void biases(Acc (&to)[N], const void* elements, int64_t start, Int end,
                          Index index) const {
    switch (mask_kind) {
      case BOOLS: read(to, static_cast<const uint8_t*>(elements) + start, end, index); break;
      case FLOATS: read(to, static_cast<const float*>(elements) + start, end, index); break;
      case ELEMENTS: read(to, static_cast<const T*>(elements) + start, end, index); break;
      default:
#pragma unroll
        for (int i = 0; i < N; ++i) to[i] = index(i) < end ? 0 : -INFINITY;
    }
  }

  // The loads all come before the first use, so that they are waited for once.
  template <int N, class Mask, class Int, class Index>
  ATEN_INLINE void read(Acc (&to)[N], const Mask* row, Int end, Index index) const {
    Mask values[N] = {};
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (index(i) < end) values[i] = row[index(i) * mask.column];
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if constexpr (is_same<Mask, uint8_t>) to[i] = values[i] ? 0 : -INFINITY;
      else to[i] = index(i) < end ? Acc(values[i]) : -INFINITY;
    }
  }

  // A hidden key scores minus infinity, whatever it holds.
  ATEN_INLINE Acc score(Acc dot, Acc bias) const {
    return bias == -INFINITY ? bias : dot * Acc(scale) + bias;
  }
};

// A query that sees no key gives zeros.
ATEN_INLINE Acc mean_of(Acc sum, Acc total) { return total == 0 ? Acc(0) : sum / total; }
ATEN_INLINE T weighted_mean(Acc sum, Acc total) { return T(mean_of(sum, total)); }
