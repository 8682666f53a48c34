// The arguments that all attention kernels take. Each keeps a running softmax: the peak of the
// scores so far, and sums that it rescales whenever the peak rises.
#pragma once

#include "aten/group.h"
#include "c10/fault.h"

#define INPUTS const T* query, const T* key, const T* value, const void* mask, Problem p

// A tensor of [batches, heads, rows, columns], where `group` of the result's heads share each head.
struct Layout {
  int64_t batch, head, row, column;
  Divider group;

  template <class Int> ATEN_INLINE int64_t at(Int in_batch, Int in_head, Int in_row = 0) const {
    return in_batch * batch + group.div(in_head) * head + in_row * row;
  }
};

// A contiguous tensor of int32 or int64.
struct Indices {
  const void* first;
  int64_t is_wide;

  ATEN_INLINE int64_t operator[](int64_t at) const {
    return is_wide ? static_cast<const int64_t*>(first)[at] : static_cast<const int32_t*>(first)[at];
  }
};

// Where each batch has its rows, if the batches are sequences of different lengths. See sequence.h.
struct Packing {
  // With a table of pages, `of_keys` has lengths and not offsets.
  Indices of_queries, of_keys, table;
  // How many there are of each in all. With a table, `keys` counts pages.
  int64_t sequences, queries, keys;
  int64_t table_width;
  Divider page_size;
  // Whether a sequence's diagonals count from its last query and key, and not from its first.
  int64_t is_lower_right;
  c10::Fault* fault;
};

struct Problem {
  // `matrices` is batches times heads. No matrix has more `queries` or `keys`.
  int64_t matrices;
  Divider heads, queries;
  int64_t keys, width, value_width;
  // Query i sees the keys from i + lower to i + diagonal.
  int64_t lower, diagonal;
  double scale;
  Layout query, key, value, mask;
  // Numbers the rows of the result.
  Layout rows;
  // NO_MASK, BOOLS, FLOATS or ELEMENTS.
  int64_t mask_kind;
  Packing packing;

  ATEN_INLINE bool is_packed() const { return packing.of_queries.first != nullptr; }
  ATEN_INLINE bool is_paged() const { return packing.table.first != nullptr; }

  // Sets what is added to the scores at `index(i)` along a row or a column, of which those before `end` are
  // seen. In the mask, that line begins at `start` and goes on by `step`.
  template <int N, class Int, class Index>
  ATEN_INLINE void biases(Acc (&to)[N], const void* elements, int64_t start, int64_t step, Int end, Index index) const {
    const auto is_seen = [&](int i) { return index(i) < end; };
    const auto at = [&](int i) { return index(i) * step; };
    switch (mask_kind) {
      case BOOLS: read(to, static_cast<const uint8_t*>(elements) + start, is_seen, at); break;
      case FLOATS: read(to, static_cast<const float*>(elements) + start, is_seen, at); break;
      case ELEMENTS: read(to, static_cast<const T*>(elements) + start, is_seen, at); break;
      default:
#pragma unroll
        for (int i = 0; i < N; ++i) to[i] = is_seen(i) ? 0 : -INFINITY;
    }
  }

  // The same, where those before `begin` are hidden too.
  template <int N, class Int, class Index>
  ATEN_INLINE void biases(Acc (&to)[N], const void* elements, int64_t start, int64_t step, Int begin, Int end,
      Index index) const {
    biases(to, elements, start, step, end, index);
#pragma unroll
    for (int i = 0; i < N; ++i) to[i] = index(i) < begin ? Acc(-INFINITY) : to[i];
  }

  // The loads all come before the first use, so that they are waited for once.
  template <int N, class Mask, class IsSeen, class At>
  ATEN_INLINE static void read(Acc (&to)[N], const Mask* line, IsSeen is_seen, At at) {
    Mask values[N] = {};
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (is_seen(i)) values[i] = line[at(i)];
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if constexpr (is_same<Mask, uint8_t>) to[i] = values[i] ? 0 : -INFINITY;
      else to[i] = is_seen(i) ? Acc(values[i]) : -INFINITY;
    }
  }

  // A hidden key scores minus infinity, whatever it holds.
  ATEN_INLINE Acc score(Acc dot, Acc bias) const {
    return bias == -INFINITY ? bias : dot * Acc(scale) + bias;
  }
};

// What a forward kernel writes. With split keys it writes only `partials`, for join.h. `logsumexp` may be null.
struct Results {
  T* out;
  Acc *logsumexp, *partials;
};

// A query that sees no key gives zeros.
ATEN_INLINE Acc mean_of(Acc sum, Acc total) { return total == 0 ? Acc(0) : sum / total; }
ATEN_INLINE T weighted_mean(Acc sum, Acc total) { return T(mean_of(sum, total)); }
