// What each row op measures of a row, and how it then maps an element. RULE names the one to use.
//
// `measure` summarises the elements in a tile, and `combine` the summaries that threads hold. Each
// takes a `reduce(value, operation)` that says which threads work together. `merge` joins two
// summaries within a thread.
#pragma once

#include "aten/group.h"

struct Summary {
  Acc center, spread, count;
};

// The `reduce` of a thread that works by itself.
struct Alone {
  template <class Combine> ATEN_INLINE Acc operator()(Acc value, Combine) const { return value; }
};

// The center is the peak, and the spread the sum of the exponentials below it. The peak skips a
// NaN, and the sum then spreads it over the row.
template <bool Logarithm> struct Softmax {
  static constexpr bool affine = false, by_channel = false, centered = false, rescales = false;

  static ATEN_INLINE Acc padding() { return -INFINITY; }
  static ATEN_INLINE Summary empty() { return {-INFINITY, 0, 0}; }

  template <class Tile, class Reduce>
  static ATEN_INLINE Summary measure(Tile& tile, Acc, Reduce reduce) {
    const Acc peak = reduce(tile.fold([](Acc x) { return x; }, Greater{}), Greater{});
    const Acc base = softmax_base(peak);
    return {peak, reduce(tile.fold([=](Acc x) { return exp(x - base); }, Sum{}), Sum{}), 0};
  }
  static ATEN_INLINE Acc rescale(Summary part, Acc peak) {
    return part.spread * exp(part.center - softmax_base(peak));
  }
  static ATEN_INLINE Summary merge(Summary a, Summary b) {
    const Acc peak = fmax(a.center, b.center);
    return {peak, rescale(a, peak) + rescale(b, peak), 0};
  }
  template <class Reduce> static ATEN_INLINE Summary combine(Summary part, Reduce reduce) {
    const Acc peak = reduce(part.center, Greater{});
    return {peak, reduce(rescale(part, peak), Sum{}), 0};
  }

  static ATEN_INLINE Acc scale_for(Summary, Acc) { return 1; }

  Acc base, factor;
  ATEN_INLINE Softmax(Summary row, Acc)
      : base(softmax_base(row.center)), factor(Logarithm ? log(row.spread) : 1 / row.spread) {}
  ATEN_INLINE Acc operator()(Acc x) const {
    return Logarithm ? x - base - factor : exp(x - base) * factor;
  }
};

// The center is the mean, or 0, and the spread the sum of the squared distances from it. A mean of
// plain squares would lose the variance of a row that is far from zero.
template <bool Centered, bool ByChannel> struct Norm {
  static constexpr bool affine = true, by_channel = ByChannel, centered = Centered;
  // The squares of float16 always fit float, and double has nothing wider to be held to.
  static constexpr bool rescales = is_same<T, float> || is_same<T, __hip_bfloat16>;

  static ATEN_INLINE Acc padding() { return 0; }
  static ATEN_INLINE Summary empty() { return {0, 0, 0}; }

  template <class Tile, class Reduce>
  static ATEN_INLINE Summary measure(Tile& tile, Acc count, Reduce reduce) {
    Acc mean = 0;
    if constexpr (Centered) {
      mean = reduce(tile.fold([](Acc x) { return x; }, Sum{}), Sum{}) / fmax(count, Acc(1));
      tile.pad(mean);
    }
    const Acc squares = tile.fold([=](Acc x) { return (x - mean) * (x - mean); }, Sum{});
    return {mean, reduce(squares, Sum{}), count};
  }
  static ATEN_INLINE Acc recenter(Summary part, Acc mean) {
    return part.spread + part.count * (part.center - mean) * (part.center - mean);
  }
  static ATEN_INLINE Summary merge(Summary a, Summary b) {
    const Acc count = a.count + b.count;
    const Acc mean = a.center + (b.center - a.center) * (b.count / fmax(count, Acc(1)));
    return {mean, recenter(a, mean) + recenter(b, mean), count};
  }
  template <class Reduce> static ATEN_INLINE Summary combine(Summary part, Reduce reduce) {
    const Acc count = reduce(part.count, Sum{});
    const Acc mean = Centered ? reduce(part.center * part.count, Sum{}) / fmax(count, Acc(1)) : 0;
    return {mean, reduce(recenter(part, mean), Sum{}), count};
  }

  // What to multiply the row by, and then measure it again. See Note [Rescaling a row].
  static ATEN_INLINE Acc scale_for(Summary row, Acc eps) {
    if (!rescales) return 1;
    if (row.spread == INFINITY) return 0x1p-90f;
    const bool is_tiny = row.spread + eps * row.count < 0x1p-100f * row.count && fabs(row.center) < 0x1p-20f;
    return is_tiny ? 0x1p90f : 1;
  }

  Acc mean, factor;
  ATEN_INLINE Norm(Summary row, Acc eps)
      : mean(row.center), factor(rsqrt(row.spread / row.count + eps)) {}
  ATEN_INLINE Acc operator()(Acc x) const { return (x - mean) * factor; }
};

using PlainSoftmax = Softmax<false>;
using LogSoftmax = Softmax<true>;
using LayerNorm = Norm<true, false>;
using RmsNorm = Norm<false, false>;
using GroupNorm = Norm<true, true>;
using Rule = RULE;
