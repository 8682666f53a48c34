// result[line, channel] = the sum over the terms of source[line + term] * other[term, channel], within
// each group. The source is zero outside its extent.

#include "aten/tile.h"

// It is unsigned, so a position before the source wraps to one beyond it.
using Index = INDEX;

// What a line or a term adds to a position and an offset in the source, and its offset in the one other
// tensor that it indexes.
struct Point {
  Index at[3], source, own;
};

// The pixels of each sample, or the taps of each channel. The sample or the channel is the outer index.
struct Grid {
  int64_t count;
  Divider split, height, width;
  int64_t outer_is_fastest, scale[3], shift[3], source[4], own[4];

  ATEN_INLINE Point at(Index index) const {
    const Index slow = split.div(index), fast = index - slow * Index(split.divisor);
    const Index outer = outer_is_fastest ? fast : slow, place = outer_is_fastest ? slow : fast;
    const Index row = width.div(place), layer = height.div(row);
    const Index digits[3] = {layer, row - layer * Index(height.divisor), place - row * Index(width.divisor)};
    Point point = {{}, outer * Index(source[0]), outer * Index(own[0])};
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      point.at[axis] = digits[axis] * Index(scale[axis]) + Index(shift[axis]);
      point.source += point.at[axis] * Index(source[axis + 1]);
      point.own += digits[axis] * Index(own[axis + 1]);
    }
    return point;
  }
};

// One element of the result, or a part of its sum.
struct Element {
  Index line, group, channel, part;
};

struct Problem {
  Grid lines, terms;
  int64_t extent[3], groups;
  // Those of one group.
  Divider channels;
  // The steps to the next group, and then to the next channel.
  int64_t source_group, other[2], result[2];
  int64_t parts, part_len;
  // The lines and all the channels, with the one that lies side by side in the result first.
  Divider inner, outer;
  int64_t lines_are_inner, terms_are_inner;

  ATEN_INLINE bool meet(const Point& line, const Point& term, int axis) const {
    return Index(line.at[axis] + term.at[axis]) < Index(extent[axis]);
  }
  ATEN_INLINE Index end_of(Index part) const {
    const Index end = (part + 1) * Index(part_len);
    return end < Index(terms.count) ? end : Index(terms.count);
  }
  ATEN_INLINE int64_t results() const { return inner.divisor * outer.divisor; }

  // The element at a position among the partial sums.
  ATEN_INLINE Element element(Index position) const {
    const Index rest = inner.div(position), fast = inner.mod(position), slow = outer.mod(rest);
    const Index channel = lines_are_inner ? slow : fast;
    return {lines_are_inner ? fast : slow, channels.div(channel), channels.mod(channel), outer.div(rest)};
  }

  // Writes a part to `partial` if there is one, and otherwise the whole sum to `out`.
  ATEN_INLINE void store(T* out, Acc* partial, const T* bias, Element e, Acc sum) const {
    const Index channel = e.group * Index(channels.divisor) + e.channel;
    if (partial) {
      const Index slow = lines_are_inner ? channel : e.line, fast = lines_are_inner ? e.line : channel;
      partial[(e.part * Index(outer.divisor) + slow) * Index(inner.divisor) + fast] = sum;
    } else {
      const Index offset = lines.at(e.line).own + e.group * Index(result[0]) + e.channel * Index(result[1]);
      out[offset] = T(bias ? sum + Acc(bias[channel]) : sum);
    }
  }
};

// A block makes a tile of lines by channels. At each step a thread loads one term, for four of each.
extern "C" __global__ void __launch_bounds__(256, 2)
    tiled(T* out, Acc* partial, const T* source, const T* other, const T* bias, Problem p) {
  __shared__ Panel of_source, of_other;
  const Index count = p.lines.count, channels = p.channels.divisor, groups = p.groups;
  const Index down = (count + TILE - 1) / TILE, across = (channels + TILE - 1) / TILE;
  // Neighbouring threads take whichever lie side by side in the source.
  const unsigned slot = p.terms_are_inner ? threadIdx.x : threadIdx.y;
  const unsigned first = p.terms_are_inner ? threadIdx.y : threadIdx.x;
  for (Index tile = blockIdx.x; tile < Index(p.parts) * groups * down * across; tile += gridDim.x) {
    const Index left = tile % across * TILE, top = tile / across % down * TILE;
    const Index group = tile / across / down % groups, part = tile / across / down / groups;
    // What lies beyond the edge repeats the tile's first line or channel, and is never stored.
    Point lines[4];
    Index columns[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Index line = top + first + 16 * i, channel = left + first + 16 * i;
      lines[i] = p.lines.at(line < count ? line : top);
      lines[i].source += group * Index(p.source_group);
      columns[i] = group * Index(p.other[0]) + (channel < channels ? channel : left) * Index(p.other[1]);
    }

    Acc sums[4][4] = {};
    for (Index start = part * Index(p.part_len), end = p.end_of(part); start < end; start += DEPTH) {
      const bool exists = start + slot < end;
      const Point term = p.terms.at(start + slot);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Point& line = lines[i];
        const bool inside = exists && p.meet(line, term, 0) && p.meet(line, term, 1) && p.meet(line, term, 2);
        of_source.terms[slot][first + 16 * i] = inside ? Acc(source[Index(line.source + term.source)]) : Acc(0);
        of_other.terms[slot][first + 16 * i] = exists ? Acc(other[Index(columns[i] + term.own)]) : Acc(0);
      }
      multiply_add(sums, p.lines_are_inner ? of_other : of_source, p.lines_are_inner ? of_source : of_other);
    }

#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const unsigned row = 4 * threadIdx.y + i / 4, column = 4 * threadIdx.x + i % 4;
      const Index line = top + (p.lines_are_inner ? column : row);
      const Index channel = left + (p.lines_are_inner ? row : column);
      if (line < count && channel < channels) {
        p.store(out, partial, bias, {line, group, channel, part}, sums[i / 4][i % 4]);
      }
    }
  }
}

// A thread makes one element, as suits depthwise convolutions. The outer index of the terms is slowest.
extern "C" __global__ void direct(T* out, Acc* partial, const T* source, const T* other, const T* bias,
                                  Problem p) {
  for (int64_t position = thread_index(); position < p.parts * p.results(); position += thread_count()) {
    const Element e = p.element(position);
    Point line = p.lines.at(e.line);
    line.source += e.group * Index(p.source_group);
    const Index column = e.group * Index(p.other[0]) + e.channel * Index(p.other[1]);
    Acc sum = 0;
    for (Index at = e.part * Index(p.part_len), end = p.end_of(e.part); at < end;) {
      Point term = p.terms.at(at);
      const bool has_row = p.meet(line, term, 0) && p.meet(line, term, 1);
      const Index next_row = (p.terms.width.div(at) + 1) * Index(p.terms.width.divisor);
      for (const Index stop = next_row < end ? next_row : end; at < stop; ++at) {
        const bool inside = has_row && p.meet(line, term, 2);
        const Acc x = inside ? Acc(source[Index(line.source + term.source)]) : Acc(0);
        sum += x * Acc(other[Index(column + term.own)]);
        term.at[2] += Index(p.terms.scale[2]);
        term.source += Index(p.terms.scale[2]) * Index(p.terms.source[3]);
        term.own += Index(p.terms.own[3]);
      }
    }
    p.store(out, partial, bias, e, sum);
  }
}

// Adds the parts of each element, in their order.
extern "C" __global__ void add_parts(T* out, const Acc* partial, const T* bias, Problem p) {
  for (int64_t position = thread_index(); position < p.results(); position += thread_count()) {
    Acc sum = 0;
    for (int64_t part = 0; part < p.parts; ++part) sum += partial[part * p.results() + position];
    p.store(out, nullptr, bias, p.element(position), sum);
  }
}

// The gradient of a weight with few channels, where the pixels of a plane lie side by side. A block has a part of
// the pixels, and up to TAPS neighbouring taps, for which each of its threads keeps a sum.
extern "C" __global__ void __launch_bounds__(256)
    along_taps(T* out, Acc* partial, const T* source, const T* other, const T* bias, Problem p) {
  const Index width = p.lines.width.divisor, pieces = (width + TAPS - 1) / TAPS;
  const Index strips = Index(p.lines.count) / width * pieces, channels = p.outer.divisor;
  const Index apart = p.lines.scale[2], step = apart * Index(p.lines.source[3]);
  for (Index task = blockIdx.x; task < Index(p.parts) * channels * strips; task += gridDim.x) {
    const Index strip = task % strips, channel = task / strips % channels, left = strip % pieces * TAPS;
    Element e = {strip / pieces * width + left, p.channels.div(channel), p.channels.mod(channel), task / strips / channels};
    Point line = p.lines.at(e.line);
    line.source += e.group * Index(p.source_group);
    const Index column = e.group * Index(p.other[0]) + e.channel * Index(p.other[1]);
    Array<Acc, TAPS> sums = {};
    for (Index at = e.part * Index(p.part_len) + threadIdx.x, end = p.end_of(e.part); at < end; at += blockDim.x) {
      const Point term = p.terms.at(at);
      if (!p.meet(line, term, 0) || !p.meet(line, term, 1)) continue;
      const Acc factor = Acc(other[Index(column + term.own)]);
#pragma unroll
      for (int i = 0; i < TAPS; ++i) {
        const bool inside = left + i < width && Index(line.at[2] + term.at[2] + i * apart) < Index(p.extent[2]);
        sums[i] += factor * (inside ? Acc(source[Index(line.source + term.source + i * step)]) : Acc(0));
      }
    }
    const auto add = [](Array<Acc, TAPS> a, const Array<Acc, TAPS>& b) {
#pragma unroll
      for (int i = 0; i < TAPS; ++i) a[i] += b[i];
      return a;
    };
    sums = block_reduce(sums, add, {});
#pragma unroll
    for (int i = 0; i < TAPS; ++i, ++e.line) {
      if (threadIdx.x == unsigned(i) && left + i < width) p.store(out, partial, bias, e, sums[i]);
    }
  }
}

// For groups with one channel of input. A thread makes one element in each of SAMPLES samples, which share its
// reads of the weight and its tests of the edges. Here the lines are the pixels of the first of those samples.
extern "C" __global__ void __launch_bounds__(256)
    across_samples(T* __restrict__ out, Acc*, const T* __restrict__ source, const T* __restrict__ other, const T* bias, Problem p) {
  const Index pixels = p.lines.split.divisor, samples = p.lines.split.div(Index(p.lines.count));
  const Index width = p.terms.width.divisor, height = p.terms.height.divisor;
  const Index depth = p.terms.height.div(p.terms.width.div(Index(p.terms.count)));
  const Index steps[3] = {Index(p.terms.scale[0] * p.terms.source[1]), Index(p.terms.scale[1] * p.terms.source[2]),
                          Index(p.terms.scale[2] * p.terms.source[3])};
  for (int64_t position = thread_index(); position < (samples + SAMPLES - 1) / SAMPLES * p.results(); position += thread_count()) {
    const Element e = p.element(position);
    const Index first = e.part * SAMPLES;
    const Point line = p.lines.at(first * pixels + e.line);
    // Past the last sample, it reads its first again.
    Index sources[SAMPLES];
#pragma unroll
    for (int i = 0; i < SAMPLES; ++i) {
      sources[i] = line.source + e.group * Index(p.source_group) + (first + i < samples ? i * Index(p.lines.source[0]) : 0);
    }
    const Index column = e.group * Index(p.other[0]) + e.channel * Index(p.other[1]);
    const auto meets = [&](int axis, Index tap) { return Index(line.at[axis] + tap * Index(p.terms.scale[axis])) < Index(p.extent[axis]); };
    Acc sums[SAMPLES] = {};
    for (Index z = 0; z < depth; ++z) {
      for (Index y = 0; y < height; ++y) {
        if (!meets(0, z) || !meets(1, y)) continue;
        const Index row = z * steps[0] + y * steps[1], taps = column + z * Index(p.terms.own[1]) + y * Index(p.terms.own[2]);
#pragma unroll 2
        for (Index x = 0; x < width; ++x) {
          const Acc factor = Acc(other[Index(taps + x * Index(p.terms.own[3]))]);
#pragma unroll
          for (int i = 0; i < SAMPLES; ++i) sums[i] += factor * (meets(2, x) ? Acc(source[Index(sources[i] + row + x * steps[2])]) : Acc(0));
        }
      }
    }
    const Index offset = line.own + e.group * Index(p.result[0]) + e.channel * Index(p.result[1]);
    const Acc added = bias ? Acc(bias[e.group * Index(p.channels.divisor) + e.channel]) : Acc(0);
#pragma unroll
    for (int i = 0; i < SAMPLES; ++i) {
      if (first + i < samples) out[Index(offset + i * Index(p.lines.own[0]))] = T(sums[i] + added);
    }
  }
}
