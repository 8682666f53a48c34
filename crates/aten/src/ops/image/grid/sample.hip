// Samples contiguous images at the points of a grid, or spreads a value from each point. The taps are those
// of cpu.rs.

#include "aten/common.h"

using namespace aten;

struct Problem {
  int64_t extents[3], orders[3], padding, align_corners, spreads;
  // A thread takes a run of channels and a run of points.
  int64_t channels, points, channels_each, points_each, count;
};

// A negative offset stands for a zero.
struct Tap {
  int64_t at;
  T weight;
};

// Where the padding takes a position. `slope` is multiplied by that of this map.
ATEN_INLINE T bring_inside(const Problem& p, T x, T size, T& slope) {
  if (p.padding == ZEROS) return x;
  const T last = size - 1;
  if (p.padding == REFLECTION) {
    const T low = p.align_corners ? T(0) : T(-0.5), span = p.align_corners ? last : size;
    const T distance = fabs(x - low), rest = fmod(distance, span);
    const bool is_turned = convert<int64_t>(floor(distance / span)) % 2 == 1;
    if (is_turned != (x < low)) slope = -slope;
    x = (is_turned ? span - rest : rest) + low;
  }
  if (x > 0 && x < last) return x;
  slope = 0;
  return x >= last ? last : T(0);
}

template <int Taps> ATEN_INLINE Array<Tap, Taps> neighbours(const Problem& p, int dim, T coordinate) {
  const T size = T(p.extents[dim]);
  T slope = (p.align_corners ? size - 1 : size) / 2;
  T x = (coordinate + 1) * slope - (p.align_corners ? T(0) : T(0.5));
  if (Taps < 4) x = bring_inside(p, x, size, slope);
  const T base = Taps == 1 ? rint(x) : floor(x);
  T t0 = 1, t1 = x - base, t2 = t1 * t1, t3 = t2 * t1;
  for (int64_t order = 0; order < p.orders[dim]; ++order) t3 = slope * 3 * t2, t2 = slope * 2 * t1, t1 = slope * t0, t0 = 0;
  const T linear[4] = {t0 - t1, t1};
  const T cubic[4] = {T(-0.75) * (t1 - 2 * t2 + t3), t0 - T(2.25) * t2 + T(1.25) * t3,
                      T(0.75) * t1 + T(1.5) * t2 - T(1.25) * t3, T(-0.75) * (t2 - t3)};
  Array<Tap, Taps> taps;
#pragma unroll
  for (int tap = 0; tap < Taps; ++tap) {
    const T at = Taps == 4 ? bring_inside(p, base + (tap - 1), size, slope) : base + tap;
    const int64_t index = convert<int64_t>(at);
    taps[tap] = {at >= 0 && index < p.extents[dim] ? index : -1, Taps == 1 ? t0 : Taps == 2 ? linear[tap] : cubic[tap]};
  }
  return taps;
}

template <int Taps, int Dims> ATEN_INLINE void transfer(const Problem& p, T* out, const T* from, const T* grid) {
  constexpr int count = Taps * Taps * (Dims == 3 ? Taps : 1);
  const int64_t volume = p.extents[0] * p.extents[1] * p.extents[2];
  const int64_t runs = p.points / p.points_each, groups = (p.channels - 1) / p.channels_each + 1;
  for (int64_t item = thread_index(); item < p.count; item += thread_count()) {
    const int64_t rest = item / runs, image = rest / groups, first = (item - rest * runs) * p.points_each;
    const int64_t start = (rest - image * groups) * p.channels_each;
    const int64_t end = start + p.channels_each < p.channels ? start + p.channels_each : p.channels;
    for (int64_t point = first; point < first + p.points_each; ++point) {
      Array<Tap, Taps> along[Dims];
#pragma unroll
      for (int dim = 0; dim < Dims; ++dim) along[dim] = neighbours<Taps>(p, dim, grid[(image * p.points + point) * Dims + dim]);
      Tap taps[count];
#pragma unroll
      for (int i = 0; i < count; ++i) {
        const Tap x = along[0][i % Taps], y = along[1][i / Taps % Taps];
        const Tap z = Dims == 3 ? along[Dims - 1][i / Taps / Taps] : Tap{0, 1};
        taps[i] = {(x.at | y.at | z.at) < 0 ? -1 : (z.at * p.extents[1] + y.at) * p.extents[0] + x.at, z.weight * y.weight * x.weight};
      }
      for (int64_t plane = image * p.channels + start; plane < image * p.channels + end; ++plane) {
        T value = p.spreads ? from[plane * p.points + point] : T(0);
#pragma unroll
        for (int i = 0; i < count; ++i) {
          if (taps[i].at < 0) continue;
          if (p.spreads) atomicAdd(out + plane * volume + taps[i].at, taps[i].weight * value);
          else value += taps[i].weight * from[plane * volume + taps[i].at];
        }
        if (!p.spreads) out[plane * p.points + point] = value;
      }
    }
  }
}

#define KERNEL(name, taps, dims)                                                                             \
  extern "C" __global__ void name(Problem p, T* out, const T* __restrict__ from, const T* __restrict__ grid) { \
    transfer<taps, dims>(p, out, from, grid);                                                                \
  }

KERNEL(nearest2, 1, 2)
KERNEL(linear2, 2, 2)
KERNEL(cubic2, 4, 2)
KERNEL(nearest3, 1, 3)
KERNEL(linear3, 2, 3)
