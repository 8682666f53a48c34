// The queries that a block of the tensor-core kernel works on, and the keys that they see.
#pragma once

#include "problem.h"

// Tells the compiler that 32 threads have one value, so that a branch on it is cheap.
ATEN_INLINE int uniform(int x) { return shuffle(x, 0, 32); }

// The queries of `heads` neighbouring heads that share their keys and values, as one matrix.
struct Stack {
  const Problem& p;
  int batch, head, heads;

  ATEN_INLINE int rows() const { return heads * int(p.queries.divisor); }

  // A row past the end stands for the last one.
  ATEN_INLINE int clamp(int row) const { return min(row, rows() - 1); }

  ATEN_INLINE int64_t at(const Layout& layout, int row) const {
    return layout.at(batch, head + p.queries.div(clamp(row)), p.queries.mod(clamp(row)));
  }

  // How many keys a row sees. It can be negative.
  ATEN_INLINE int visible(int row) const { return p.visible(p.queries.mod(clamp(row))); }

  // None of the `count` rows from `top` sees more keys than this.
  ATEN_INLINE int most_visible(int top, int count) const {
    return top >= rows() ? 0 : visible(heads == 1 ? top + count - 1 : rows());
  }

  // No row from `top` on sees fewer keys than this.
  ATEN_INLINE int least_visible(int top) const { return visible(heads == 1 ? top : 0); }
};

// A block's share of the keys: a tile of KEYS at every `step` from `begin`, up to `end`.
struct Share {
  int begin, end, step;

  // Drops the keys that the mask hides at either end, if it has few rows. Returns whether the mask
  // still matters, which one that only marks padding at the end does not.
  ATEN_INLINE bool trim(const Stack& stack, const void* mask, void* shared_memory) {
    const Problem& p = stack.p;
    if (p.mask_kind == NO_MASK) return false;
    const int queries = p.mask.row == 0 ? 1 : p.queries.divisor;
    if (queries >= MANY_QUERIES) return true;

    // The first and the last key that is shown, and the first that is hidden or has a bias.
    struct Marks { int first, last, changed; } own = {end, -1, end};
    const int rows = p.mask.group.divisor == 1 ? stack.heads * queries : queries;
    const int start = begin + threadIdx.x / KEYS * step + threadIdx.x % KEYS;
    const int stride = THREADS / KEYS * step;
    for (int row = 0; row < rows; ++row) {
      const int64_t mask_row = p.mask.at(stack.batch, stack.head + row / queries, row % queries);
      for (int first = start; first < end; first += 4 * stride) {
        const auto key = [&](int i) { return first + i * stride; };
        float biases[4];
        p.biases(biases, mask, mask_row, end, key);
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
    begin = end == 0 ? 0 : uniform(own.first) / KEYS * KEYS;
    return uniform(own.changed) < end;
  }
};
