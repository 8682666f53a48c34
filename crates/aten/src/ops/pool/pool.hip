// Pools of packed [planes, depth, height, width, inner]. A thread makes one piece of N neighbouring
// elements of the inner dimension. For a gradient it visits the windows that hold its element.

#include "aten/common.h"

using namespace aten;
using Acc = OpMath<T>;
using Position = POSITION;

// A kernel of 0 stands for adaptive windows.
struct Axis {
  Divider input, output, stride;
  int64_t kernel, padding, dilation;
};

struct Problem {
  Axis axes[3];
  // The pieces in the inner dimension, and in all of the result.
  Divider pieces;
  int64_t count, counts_padding, divisor_override;
};

// The positions from `start` to `end`. A window has the `size` that an average takes it to have.
struct Span {
  Position start, end, size;
};

ATEN_INLINE Position least(Position a, Position b) { return a < b ? a : b; }

ATEN_INLINE Span window(const Problem& p, int dim, Position at) {
  const Axis& axis = p.axes[dim];
  const Position input = axis.input.divisor, padding = axis.padding, dilation = axis.dilation;
  if (axis.kernel == 0) {
    const Position start = axis.output.div(at * input), end = axis.output.div((at + 1) * input - 1) + 1;
    return {start, end, end - start};
  }
  const Position first = at * Position(axis.stride.divisor) - padding;
  const Position past = first + Position(axis.kernel - 1) * dilation + 1, end = least(past, input);
  const Position start = first >= 0 ? first : dilation == 1 ? 0 : (first % dilation + dilation) % dilation;
  return {start, end, p.counts_padding ? least(past, input + padding) - first : end - start};
}

// The windows that reach over a position of the input.
ATEN_INLINE Span windows_over(const Problem& p, int dim, Position at) {
  const Axis& axis = p.axes[dim];
  const Position output = axis.output.divisor;
  if (axis.kernel == 0) return {axis.input.div(at * output), axis.input.div((at + 1) * output - 1) + 1, 0};
  const Position padded = at + Position(axis.padding);
  const Position behind = padded - Position(axis.kernel - 1) * Position(axis.dilation) - 1;
  return {behind < 0 ? 0 : axis.stride.div(behind) + 1, least(axis.stride.div(padded) + 1, output), 0};
}

ATEN_INLINE Acc divisor(const Problem& p, Span depth, Span height, Span width) {
  return p.divisor_override ? Acc(p.divisor_override) : Acc(depth.size) * Acc(height.size) * Acc(width.size);
}

// A piece of the tensor that is written, and the box that it reads in the other one.
template <bool Backward> struct Place {
  Span spans[3];
  // Where it is in its plane.
  Position position;
  // The sizes of the other tensor, and the first piece there with this plane and these channels.
  Position sizes[3], pieces, origin;

  ATEN_INLINE Place(const Problem& p, Position item) : pieces(p.pieces.divisor) {
    const Position whole = p.pieces.div(item);
    Position rest = whole, own = 1;
#pragma unroll
    for (int dim = 2; dim >= 0; --dim) {
      const Divider& size = Backward ? p.axes[dim].input : p.axes[dim].output;
      const Position outer = size.div(rest), at = rest - outer * Position(size.divisor);
      spans[dim] = Backward ? windows_over(p, dim, at) : window(p, dim, at);
      sizes[dim] = (Backward ? p.axes[dim].output : p.axes[dim].input).divisor;
      rest = outer, own *= Position(size.divisor);
    }
    position = whole - rest * own;
    origin = rest * sizes[0] * sizes[1] * sizes[2] * pieces + (item - whole * pieces);
  }

  // Calls `body` with each position of the box in its plane, its piece, and its coordinates.
  template <class Body> ATEN_INLINE void visit(const Problem& p, Body body) const {
    const auto step = [&](int dim) { return Backward ? Position(1) : Position(p.axes[dim].dilation); };
    for (Position d = spans[0].start; d < spans[0].end; d += step(0)) {
      for (Position h = spans[1].start; h < spans[1].end; h += step(1)) {
        for (Position w = spans[2].start; w < spans[2].end; w += step(2)) {
          const Position at = (d * sizes[1] + h) * sizes[2] + w;
          body(at, origin + at * pieces, d, h, w);
        }
      }
    }
  }
};

#define EACH_LANE _Pragma("unroll") for (int lane = 0; lane < N; ++lane)

template <int N, class To, class From> ATEN_INLINE void store(To* out, Position item, const From (&values)[N]) {
  Vector<To, N> piece;
  EACH_LANE piece[lane] = convert<To>(values[lane]);
  store_vector(out + item * N, piece);
}

// The last NaN wins, or else the first of the greatest elements.
template <int N> ATEN_INLINE void find_maximum(const Problem& p, Position item, T* out, const T* x, int64_t* indices) {
  Acc best[N];
  Position found[N];
  EACH_LANE best[lane] = lowest<Acc>(), found[lane] = 0;
  bool is_first = true;
  Place<false>(p, item).visit(p, [&](Position at, Position piece, Position, Position, Position) {
    const auto values = load_vector<N>(x + piece * N);
    EACH_LANE {
      const Acc value = convert<Acc>(values[lane]);
      if (is_first || value > best[lane] || value != value) best[lane] = value, found[lane] = at;
    }
    is_first = false;
  });
  store(out, item, best);
  if (indices) store(indices, item, found);
}

template <int N>
ATEN_INLINE void find_maximum_gradient(const Problem& p, Position item, T* out, const T* x, const int64_t* indices) {
  Acc sums[N] = {};
  const Place<true> place(p, item);
  place.visit(p, [&](Position, Position piece, Position, Position, Position) {
    const auto grads = load_vector<N>(x + piece * N);
    const auto found = load_vector<N>(indices + piece * N);
    EACH_LANE if (found[lane] == place.position) sums[lane] += convert<Acc>(grads[lane]);
  });
  store(out, item, sums);
}

template <int N> ATEN_INLINE void find_average(const Problem& p, Position item, T* out, const T* x) {
  Acc sums[N] = {};
  const Place<false> place(p, item);
  place.visit(p, [&](Position, Position piece, Position, Position, Position) {
    const auto values = load_vector<N>(x + piece * N);
    EACH_LANE sums[lane] += convert<Acc>(values[lane]);
  });
  const Acc count = divisor(p, place.spans[0], place.spans[1], place.spans[2]);
  // The least integer over -1 would trap.
  EACH_LANE sums[lane] = count == -1 ? 0 - sums[lane] : sums[lane] / count;
  store(out, item, sums);
}

template <int N> ATEN_INLINE void find_average_gradient(const Problem& p, Position item, T* out, const T* x) {
  Acc sums[N] = {};
  Place<true>(p, item).visit(p, [&](Position, Position piece, Position d, Position h, Position w) {
    const auto grads = load_vector<N>(x + piece * N);
    const Acc count = divisor(p, window(p, 0, d), window(p, 1, h), window(p, 2, w));
    EACH_LANE sums[lane] += convert<Acc>(grads[lane]) / count;
  });
  store(out, item, sums);
}

#define KERNEL(name, find, parameters, arguments)                                      \
  extern "C" __global__ void name parameters {                                         \
    for (int64_t item = thread_index(); item < p.count; item += thread_count()) find arguments; \
  }
#define KERNELS(name, parameters, arguments)          \
  KERNEL(name, find_##name<1>, parameters, arguments) \
  KERNEL(name##_of_vectors, find_##name<lanes<T>>, parameters, arguments)
#define OPERANDS Problem p, T* __restrict__ out, const T* __restrict__ x

KERNELS(maximum, (OPERANDS, int64_t* __restrict__ indices), (p, item, out, x, indices))
KERNELS(maximum_gradient, (OPERANDS, const int64_t* __restrict__ indices), (p, item, out, x, indices))
KERNELS(average, (OPERANDS), (p, item, out, x))
KERNELS(average_gradient, (OPERANDS), (p, item, out, x))
