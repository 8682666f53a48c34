// Clears the elements that are not on the diagonals from `low` to `high`, and copies the others from
// a `source` of the same strides, if there is one.
#include "aten/common.h"

using namespace aten;

using Element = ELEMENT;
constexpr int V = lanes<Element>;

// The innermost axis, whose lines are cut into runs. If it is packed, a run is an aligned vector of the
// output, and else one element.
struct Line {
  // The step is in bytes, and the slope is what it adds to the number of the diagonal.
  int64_t length, step, slope;
  Divider runs;
};

// The offsets are a line's place in bytes, its row and its column.
extern "C" __global__ void keep_band(char* out, const char* source, int64_t count, int64_t low, int64_t high,
                                     Line line, Offsets<3> offsets) {
  await_previous_kernel();
  const int span = line.step == sizeof(Element) ? V : 1;
  for (int64_t position = thread_index(); position < count; position += thread_count()) {
    const int64_t number = line.runs.div(position);
    const auto at = offsets.at(number);
    const int before = reinterpret_cast<uintptr_t>(out + at[0]) / sizeof(Element) & (span - 1);
    const int64_t first = (position - number * line.runs.divisor) * span - before;
    const int64_t bytes = at[0] + first * line.step, diagonal = at[2] - at[1] + first * line.slope;
    const int64_t last = diagonal + (span - 1) * line.slope, least = min(diagonal, last), most = max(diagonal, last);
    const bool keeps_all = low <= least && most <= high, keeps_none = most < low || high < least;
    if (keeps_all && !source) continue;

    Element* const to = reinterpret_cast<Element*>(out + bytes);
    const Element* const from = reinterpret_cast<const Element*>((source ? source : out) + bytes);
    const bool is_vector = span == V && first >= 0 && first + V <= line.length && is_aligned(to);
    if (is_vector && (keeps_none || (keeps_all && is_aligned(from)))) {
      *reinterpret_cast<Vector<uint32_t>*>(to) = keeps_none ? Vector<uint32_t>{} : *reinterpret_cast<const Vector<uint32_t>*>(from);
      continue;
    }

    // A bit for each element of the run that is in the line, and one for each that is in the band.
    const auto bits = [=](int64_t start, int64_t end) {
      const auto below = [=](int64_t k) { return (1u << max(int64_t(0), min(k, int64_t(span)))) - 1; };
      return below(end) & ~below(start);
    };
    const uint32_t inside = bits(-first, line.length - first);
    const uint32_t kept = line.slope > 0   ? bits(low - diagonal, high - diagonal + 1)
                          : line.slope < 0 ? bits(diagonal - high, diagonal - low + 1)
                                           : (keeps_all ? inside : 0);
    const uint32_t read = source ? inside & kept : 0, written = source ? inside : inside & ~kept;
    Vector<Element> run = {};
#pragma unroll
    for (int k = 0; k < V; ++k) {
      if (read >> k & 1) run[k] = from[k];
    }
    if (is_vector && source) {
      store_vector(to, run);
      continue;
    }
#pragma unroll
    for (int k = 0; k < V; ++k) {
      if (written >> k & 1) to[k] = run[k];
    }
  }
}
