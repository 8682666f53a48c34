// The queries that a block of the tensor-core kernel works on, and the keys that they see.
#pragma once

#include "strips.h"

// The queries of some neighbouring heads that share their keys and values, as one matrix. The heads of
// one query are neighbours in it, so a later row never sees earlier keys.
struct Stack {
  const Sequence<int>& s;
  int head;
  const Divider& heads;

  ATEN_INLINE int rows() const { return int(heads.divisor) * s.queries; }

  // A row past the end stands for the last one.
  ATEN_INLINE int query_of(int row) const { return heads.div(min(row, rows() - 1)); }
  ATEN_INLINE int head_of(int row) const { return head + heads.mod(min(row, rows() - 1)); }

  ATEN_INLINE int64_t at(const Layout& layout, int row) const { return s.query_at(layout, head_of(row), query_of(row)); }

  // The keys that a row sees.
  ATEN_INLINE int begin(int row) const { return s.keys_seen().begin(query_of(row)); }
  ATEN_INLINE int end(int row) const { return s.keys_seen().end(query_of(row)); }
};

// A block's share of the keys: a tile of KEYS at every `step` from `begin`, up to `end`.
struct Share {
  int begin, end, step;

  // Drops the keys that the mask hides at either end, if it has few rows. Returns whether the mask
  // still matters, which one that only marks padding at the end does not.
  ATEN_INLINE bool trim(const Stack& stack, const void* mask, void* shared_memory) {
    const Problem& p = stack.s.p;
    if (p.mask_kind == NO_MASK) return false;
    const int queries = p.mask.row == 0 ? 1 : p.queries.divisor;
    if (queries >= MANY_QUERIES) return true;

    // The first and the last key that is shown, and the first that is hidden or has a bias.
    struct Marks { int first, last, changed; } own = {end, -1, end};
    const int rows = p.mask.group.divisor == 1 ? int(stack.heads.divisor) * queries : queries;
    const int start = begin + threadIdx.x / KEYS * step + threadIdx.x % KEYS;
    const int stride = THREADS / KEYS * step;
    for (int row = 0; row < rows; ++row) {
      const int64_t mask_row = p.mask.at(stack.s.batch, stack.head + row / queries, row % queries);
      for (int first = start; first < end; first += 4 * stride) {
        const auto key = [&](int i) { return first + i * stride; };
        float biases[4];
        p.biases(biases, mask, mask_row, p.mask.column, end, key);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (biases[i] != 0) own.changed = min(own.changed, key(i));
          if (biases[i] == -INFINITY) continue;
          own.first = min(own.first, key(i)), own.last = max(own.last, key(i));
        }
      }
    }
    const auto merge = [](Marks a, Marks b) -> Marks {
      return {min(a.first, b.first), max(a.last, b.last), min(a.changed, b.changed)};
    };
    // `block_reduce` has shared memory of its own, and some GPUs have none to spare.
    Marks* const of_warp = static_cast<Marks*>(shared_memory);
    own = warp_reduce(own, merge, 32);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = own;
    __syncthreads();
    for (int i = 0; i < THREADS / 32; ++i) own = merge(own, of_warp[i]);
    end = uniform(own.last) + 1;
    begin = end == 0 ? 0 : begin + (uniform(own.first) - begin) / KEYS * KEYS;
    return uniform(own.changed) < end;
  }
};
