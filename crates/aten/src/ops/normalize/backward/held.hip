// The backward passes of the row ops, for rows of whole pieces that fit in registers. Each tensor is read
// once. A row of the block takes a row of the tensors, and a thread up to PIECES of its pieces.

#include "rules.h"

constexpr int V = lanes<T>, PIECES = HELD / V < MOST_PIECES ? HELD / V : MOST_PIECES, N = PIECES * V;

#define FOR_EACH_PIECE(p) _Pragma("unroll") for (int p = 0; p < PIECES; ++p)
#define FOR_EACH_HELD(i) _Pragma("unroll") for (int i = 0; i < N; ++i)

// As in rows.hip.
struct Rows {
  int64_t count;
  Divider length, groups, channel;
  double eps;
};

// A norm writes to `found` the measures of each row. With `Affine` it writes instead the two lines of
// `affine_gradient`, for all the rows that each row of the grid has taken.
template <bool Affine>
ATEN_INLINE void gradients(T* out, Acc* found, const T* grad, const T* x, const Acc* weight, const Rows& rows) {
  await_previous_kernel();
  const int length = rows.length.divisor;
  const int64_t stride = int64_t(gridDim.x) * blockDim.y;
  const auto column = [](int p) { return int(p * blockDim.x + threadIdx.x) * V; };
  Acc of_weight[N] = {}, of_bias[N] = {};

  for (int64_t top = int64_t(blockIdx.x) * blockDim.y; top < rows.count; top += stride) {
    // Threads past the last row have no elements, and still take part in the sums.
    const int64_t row = top + threadIdx.y, first = row * length;
    const int end = row < rows.count ? length : 0;
    const auto has = [&](int p) { return column(p) < end; };
    Piece<> grads[PIECES], xs[PIECES];
    FOR_EACH_PIECE(p) {
      if (has(p)) grads[p].load(grad + first + column(p)), xs[p].load(x + first + column(p));
    }
    FOR_EACH_PIECE(p) {
      const int64_t next = first + stride * length + column(p);
      if (Affine && has(p) && row + stride < rows.count) prefetch(grad + next), prefetch(x + next);
    }
    Acc g[N], y[N];
    FOR_EACH_HELD(i) g[i] = grads[i / V][i % V], y[i] = xs[i / V][i % V];

    const auto sum = [&](auto term) {
      Acc total = 0;
      FOR_EACH_HELD(i) total += term(i);
      return reduce_across(total, Sum{});
    };
    const auto write = [&](auto value) {
      FOR_EACH_PIECE(p) {
        Vector<T> piece;
#pragma unroll
        for (int k = 0; k < V; ++k) piece[k] = T(value(p * V + k));
        if (has(p)) store_vector(out + first + column(p), piece);
      }
    };

    if constexpr (is_same<Rule, PlainSoftmax>) {
      const Acc along = sum([&](int i) { return g[i] * y[i]; });
      write([&](int i) { return y[i] * (g[i] - along); });
    } else if constexpr (is_same<Rule, LogSoftmax>) {
      const Acc total = sum([&](int i) { return g[i]; });
      write([&](int i) { return g[i] - exp(y[i]) * total; });
    } else {
      FOR_EACH_PIECE(p) {
        if (!weight || !has(p)) continue;
        Vector<Acc, V> factors;
        if constexpr (Rule::by_channel) {
          const Acc* const own = weight + rows.groups.mod(row) * rows.channel.div(length);
#pragma unroll
          for (int k = 0; k < V; ++k) factors[k] = own[rows.channel.div(column(p) + k)];
        } else {
          factors = load_vector<V>(weight + column(p));
        }
        // A plain product could fuse with the subtraction of its rounded mean, and then equal terms would not cancel.
#pragma unroll
        for (int k = 0; k < V; ++k) g[p * V + k] = fma(g[p * V + k], factors[k], Acc(0));
      }
      const Acc mean = Rule::centered ? sum([&](int i) { return y[i]; }) / length : 0;
      const Acc shift = Rule::centered ? sum([&](int i) { return g[i]; }) / length : 0;
      FOR_EACH_HELD(i) y[i] = has(i / V) ? y[i] - mean : 0;
      const Acc factor = rsqrt(sum([&](int i) { return y[i] * y[i]; }) / length + Acc(rows.eps));
      FOR_EACH_HELD(i) y[i] *= factor;
      const Acc along = sum([&](int i) { return g[i] * y[i]; }) / length;
      write([&](int i) { return (g[i] - shift - y[i] * along) * factor; });
      if (end == 0) continue;
      if constexpr (Affine) {
        FOR_EACH_HELD(i) of_weight[i] += grads[i / V][i % V] * y[i], of_bias[i] += grads[i / V][i % V];
      } else if (threadIdx.x == 0) {
        found[2 * row] = mean, found[2 * row + 1] = factor;
      }
    }
  }

  if constexpr (Affine) {
    Acc* const lines = found + 2 * (int64_t(blockIdx.x) * blockDim.y + threadIdx.y) * length;
    FOR_EACH_PIECE(p) {
      Vector<Acc, V> weights, biases;
#pragma unroll
      for (int k = 0; k < V; ++k) weights[k] = of_weight[p * V + k], biases[k] = of_bias[p * V + k];
      if (column(p) < length) store_vector(lines + column(p), weights), store_vector(lines + length + column(p), biases);
    }
  }
}

extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    held_gradient(T* out, Acc* measures, const T* grad, const T* x, const Acc* weight, Rows rows) {
  gradients<false>(out, measures, grad, x, weight, rows);
}

// For the norms whose weight spans one row.
extern "C" __global__ void __launch_bounds__(MOST_THREADS / 2)
    all_gradients(T* out, Acc* partial, const T* grad, const T* x, const Acc* weight, Rows rows) {
  if constexpr (Rule::affine && !Rule::by_channel) gradients<true>(out, partial, grad, x, weight, rows);
}
