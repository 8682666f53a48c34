// Finds the true elements of a contiguous mask. A warp takes a segment: `count` counts in it, the
// host sums the counts, and `locate` writes the indices from where the earlier segments end.

#include "aten/collective.h"

using namespace aten;

constexpr int UNROLL = 8;

struct Sizes {
  int64_t rank;
  Divider each[ATEN_MAX_RANK];
};

// Calls `visit(position, earlier)` for each true element of the segment, with the number of them
// that come before it there, and returns the number of all.
template <class Visit>
ATEN_INLINE int for_each_true(const uint8_t* __restrict__ mask, int64_t length, int64_t segment, Visit visit) {
  const int lane = threadIdx.x % warp_size();
  const int64_t start = segment * SEGMENT, end = length - start < SEGMENT ? length : start + SEGMENT;
  int count = 0;
  for (int64_t round = start; round < end; round += UNROLL * warp_size()) {
    unsigned picks = 0;
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      const int64_t position = round + u * warp_size() + lane;
      picks |= unsigned(position < end && mask[position] != 0) << u;
    }
#pragma unroll 1
    for (int64_t first = round; first < end && first < round + UNROLL * warp_size(); first += warp_size()) {
      const unsigned long long votes = __ballot(picks & 1);
      if (picks & 1) visit(first + lane, count + __popcll(votes & ((1ull << lane) - 1)));
      count += __popcll(votes), picks >>= 1;
    }
  }
  return count;
}

#define FOR_EACH_SEGMENT(segment)                                               \
  for (int64_t segment = thread_index() / warp_size(); segment * SEGMENT < length; \
       segment += thread_count() / warp_size())

extern "C" __global__ void count(int64_t* counts, const uint8_t* mask, int64_t length) {
  FOR_EACH_SEGMENT(segment) {
    int found = 0;
    if (is_aligned(mask) && (segment + 1) * SEGMENT <= length) {
#pragma unroll 4
      for (int at = threadIdx.x % warp_size() * 16; at < SEGMENT; at += warp_size() * 16) {
        const Vector<uint8_t, 16> bytes = load_vector<16>(mask + segment * SEGMENT + at);
#pragma unroll
        for (int i = 0; i < 16; ++i) found += bytes[i] != 0;
      }
      found = warp_reduce(found, Sum{});
    } else {
      found = for_each_true(mask, length, segment, [](int64_t, int) {});
    }
    if (threadIdx.x % warp_size() == 0) counts[segment] = found;
  }
}

// Writes the indices of a position, `step` apart.
template <class Index> ATEN_INLINE void spell(int64_t* out, int64_t step, Index position, const Sizes& sizes) {
#pragma unroll 1
  for (int dim = sizes.rank - 1; dim > 0; --dim) {
    const Index rest = sizes.each[dim].div(position);
    out[dim * step] = position - rest * Index(sizes.each[dim].divisor);
    position = rest;
  }
  *out = position;
}

// `out` is [rank, total].
extern "C" __global__ void locate(int64_t* out, const int64_t* ends, const uint8_t* mask, int64_t length,
                                  int64_t total, Sizes sizes) {
  FOR_EACH_SEGMENT(segment) {
    const int64_t before = segment ? ends[segment - 1] : 0;
    for_each_true(mask, length, segment, [&](int64_t position, int earlier) {
      const int64_t place = before + earlier;
      // Another host thread may have changed the mask since it was counted.
      if (uint64_t(place) >= uint64_t(total)) return;
      if (length >> 31) spell(out + place, total, position, sizes);
      else spell(out + place, total, uint32_t(position), sizes);
    });
  }
}
