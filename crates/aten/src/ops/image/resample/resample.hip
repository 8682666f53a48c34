// Resizes packed [planes, depth, height, width, inner] by a banded matrix along each axis, or by their
// transposes. The bands are those of cpu.rs.

#include "aten/common.h"

using namespace aten;
using Acc = OpMath<T>;

struct Axis {
  // The size in the tensor that is written.
  Divider written;
  int64_t input, output, filter, align_corners, taps;
  double step, radius;
};

struct Problem {
  Axis axes[3];
  Divider pieces;
  int64_t planes, count, transposed;
  // An axis has a span for each new element and then for each old one, and `taps` weights for each new one.
  int64_t spans_each, weights_each;
};

struct alignas(16) Span {
  int64_t first, end;
};

ATEN_INLINE int64_t clamp(int64_t x, int64_t low, int64_t high) { return x < low ? low : x > high ? high : x; }

ATEN_INLINE double curve(int64_t filter, double distance) {
  const double x = fabs(distance), a = filter == CUBIC ? -0.75 : -0.5;
  if (filter == LINEAR || filter == WIDE_LINEAR) return fmax(1 - x, 0.0);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

// The one old element that makes the new one `at`, for a filter with no radius.
ATEN_INLINE int64_t nearest(const Axis& axis, int64_t at) {
  const float source = double(float(axis.step)) * (at + (axis.filter == CENTRE ? 0.5 : 0));
  return clamp(convert<int64_t>(source), 0, axis.input - 1);
}

// The old elements that make the new one `at`. Their weights go to `weights`, unless that is null.
__device__ Span band(const Axis& axis, int64_t at, Acc* weights) {
  if (axis.radius == 0) return {nearest(axis, at), nearest(axis, at) + 1};
  const auto rounded = [&](double x) { return is_same<T, double> ? x : double(float(x)); };
  const double step = rounded(axis.step), corner = rounded(step * at), centre = rounded(step * (at + 0.5));
  const int64_t last = axis.input - 1;
  if (axis.filter == LINEAR || axis.filter == CUBIC) {
    double source = axis.align_corners ? corner : rounded(centre - 0.5);
    if (axis.filter == LINEAR) source = fmax(source, 0.0);
    const int64_t base = clamp(convert<int64_t>(floor(source)), -1, last), reach = int64_t(axis.radius);
    const Span span = {clamp(base + 1 - reach, 0, last), clamp(base + reach, 0, last) + 1};
    for (int64_t old = span.first; weights && old < span.end; ++old) {
      double sum = 0;
      for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
        if (clamp(base + tap, 0, last) == old) sum += curve(axis.filter, tap - fmin(source - base, 1.0));
      }
      weights[old - span.first] = Acc(sum);
    }
    return span;
  }
  const auto edge = [&](double by) { return clamp(convert<int64_t>(centre + by + 0.5), 0, axis.input); };
  const int64_t first = edge(-axis.radius), end = clamp(edge(axis.radius), first, first + axis.taps);
  if (weights) {
    const auto weight = [&](int64_t old) { return curve(axis.filter, (old + 0.5 - centre) / fmax(step, 1.0)); };
    double total = 0;
    for (int64_t old = first; old < end; ++old) total += weight(old);
    for (int64_t old = first; old < end; ++old) weights[old - first] = Acc(weight(old) / (total != 0 ? total : 1));
  }
  return {first, end};
}

// The first new element whose band starts, or ends, after the old element `at`.
__device__ int64_t first_after(const Axis& axis, int64_t at, bool by_end) {
  int64_t low = 0, high = axis.output;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    const Span span = band(axis, middle, nullptr);
    if ((by_end ? span.end : span.first) > at) high = middle;
    else low = middle + 1;
  }
  return low;
}

// The grid's y is the axis.
extern "C" __global__ void tabulate(Problem p, Span* spans, Acc* weights) {
  const Axis axis = p.axes[blockIdx.y];
  if (axis.filter == SAME) return;
  spans += blockIdx.y * p.spans_each, weights += blockIdx.y * p.weights_each;
  for (int64_t i = thread_index(); i < axis.output + (p.transposed ? axis.input : 0); i += thread_count()) {
    const int64_t old = i - axis.output;
    if (old < 0) spans[i] = band(axis, i, weights + i * axis.taps);
    else spans[i] = {first_after(axis, old, true), first_after(axis, old, false)};
  }
}

// One row of an axis's matrix, or of its transpose.
struct Row {
  const Span* spans;
  const Acc* weights;
  int64_t at, first, end, size, taps;
  bool transposed;

  ATEN_INLINE void load(const Problem& p, int dim, int64_t position, const Span* all_spans, const Acc* all_weights) {
    const Axis& axis = p.axes[dim];
    spans = all_spans + dim * p.spans_each, weights = axis.radius > 0 ? all_weights + dim * p.weights_each : nullptr;
    at = position, taps = axis.taps, transposed = p.transposed, size = transposed ? axis.output : axis.input;
    const Span span = axis.filter == SAME ? Span{at, at + 1} : spans[transposed ? axis.output + at : at];
    first = clamp(span.first, 0, size), end = clamp(span.end, 0, size);
  }

  ATEN_INLINE Acc weight(int64_t column) const {
    if (!weights) return 1;
    const uint64_t tap = transposed ? uint64_t(at) - uint64_t(spans[column].first) : column - first;
    return tap < uint64_t(taps) ? weights[(transposed ? column : at) * taps + tap] : 0;
  }
};

// A thread makes N elements at one position: a vector of channels, or one element in each of N planes.
template <int N, bool IsVector>
ATEN_INLINE void blend(const Problem& p, const Span* spans, const Acc* weights, T* out, const T* x) {
  for (int64_t item = thread_index(); item < p.count; item += thread_count()) {
    const int64_t pieces = p.pieces.divisor, whole = p.pieces.div(item), piece = item - whole * pieces;
    int64_t group = whole, from_each = pieces, to_each = pieces;
    Row rows[3];
#pragma unroll
    for (int dim = 2; dim >= 0; --dim) {
      const Divider& written = p.axes[dim].written;
      const int64_t outer = written.div(group);
      rows[dim].load(p, dim, group - outer * written.divisor, spans, weights);
      group = outer, from_each *= rows[dim].size, to_each *= written.divisor;
    }
    const int64_t plane = IsVector ? group : group * N;

    Acc sums[N];
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] = -Acc(0);
    for (int64_t d = rows[0].first; d < rows[0].end; ++d) {
      for (int64_t h = rows[1].first; h < rows[1].end; ++h) {
        const Acc of_row = rows[0].weight(d) * rows[1].weight(h);
        const int64_t line = plane * from_each + (d * rows[1].size + h) * rows[2].size * pieces + piece;
        for (int64_t w = rows[2].first; w < rows[2].end; ++w) {
          const Acc weight = of_row * rows[2].weight(w);
          const int64_t from = line + w * pieces;
          Vector<T, N> values;
          if constexpr (IsVector) values = load_vector<N>(x + from * N);
#pragma unroll
          for (int i = 0; i < N; ++i) {
            if constexpr (!IsVector) values[i] = x[from + (plane + i < p.planes ? i * from_each : 0)];
            sums[i] += weight * Acc(values[i]);
          }
        }
      }
    }

    Vector<T, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      values[i] = T(sums[i]);
      if (!IsVector && plane + i < p.planes) out[item + (plane + i - group) * to_each] = values[i];
    }
    if constexpr (IsVector) store_vector(out + item * N, values);
  }
}

#define PARAMETERS Problem p, const Span* __restrict__ spans, const Acc* __restrict__ weights, T* __restrict__ out, const T* __restrict__ x

extern "C" __global__ void blend_planes(PARAMETERS) { blend<PLANES, false>(p, spans, weights, out, x); }
extern "C" __global__ void blend_vectors(PARAMETERS) { blend<lanes<T>, true>(p, spans, weights, out, x); }

// Where every new element is one of the old ones, no tables are needed.
template <int N, bool IsVector> ATEN_INLINE void pick(const Problem& p, T* out, const T* x) {
  for (int64_t item = thread_index(); item < p.count; item += thread_count()) {
    const int64_t pieces = p.pieces.divisor;
    int64_t group = p.pieces.div(item), from = item - group * pieces, from_each = pieces, to_each = pieces;
#pragma unroll
    for (int dim = 2; dim >= 0; --dim) {
      const Axis& axis = p.axes[dim];
      if (axis.input == 1 && axis.output == 1) continue;
      const int64_t outer = axis.written.div(group), at = group - outer * axis.output;
      from += (axis.filter == SAME ? at : nearest(axis, at)) * from_each;
      group = outer, from_each *= axis.input, to_each *= axis.output;
    }
    if constexpr (IsVector) {
      store_vector(out + item * N, load_vector<N>(x + (group * from_each + from) * N));
    } else {
      T values[N];
#pragma unroll
      for (int i = 0; i < N; ++i) values[i] = x[min(group * N + i, p.planes - 1) * from_each + from];
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (group * N + i < p.planes) out[item + (group * (N - 1) + i) * to_each] = values[i];
      }
    }
  }
}

extern "C" __global__ void pick_planes(Problem p, T* __restrict__ out, const T* __restrict__ x) { pick<PLANES, false>(p, out, x); }
extern "C" __global__ void pick_vectors(Problem p, T* __restrict__ out, const T* __restrict__ x) { pick<lanes<T>, true>(p, out, x); }
