// A bitonic sort of short rows, in registers. A row is padded to `run` entries, a power of two, and
// neighbouring threads have HELD of them each.
#include "rows.h"

// A key and its index, in as few registers as hold them.
template <class Word> struct Packed {
  static constexpr int half = 4 * sizeof(Word);
  Word bits;

  static ATEN_INLINE Packed of(Key key, uint32_t index) { return {Word(Word(key) << half | index)}; }
  ATEN_INLINE Key key() const { return bits >> half; }
  ATEN_INLINE uint32_t index() const { return bits & ~Word(0) >> half; }
  ATEN_INLINE bool operator<(Packed other) const { return bits < other.bits; }
};

struct Wide {
  uint32_t high, low, at;

  static ATEN_INLINE Wide of(uint64_t key, uint32_t index) { return {uint32_t(key >> 32), uint32_t(key), index}; }
  ATEN_INLINE uint64_t key() const { return uint64_t(high) << 32 | low; }
  ATEN_INLINE uint32_t index() const { return at; }
  ATEN_INLINE bool operator<(Wide other) const {
    return (key() < other.key()) | ((key() == other.key()) & (at < other.at));
  }
};

using Entry = Conditional<sizeof(T) == 8, Wide, Packed<Conditional<sizeof(T) == 4, uint64_t, uint32_t>>>;

// The padding puts the entries of one thread in different banks.
using Room = Entry[HELD][THREADS + (sizeof(Entry) == 8 ? 2 : 4)];

#define FOR_EACH_HELD(i) _Pragma("unroll") for (int i = 0; i < HELD; ++i)

// Orders each pair of a thread's entries whose numbers differ by the bits of MASK.
template <int MASK> ATEN_INLINE void order_within(Entry (&own)[HELD]) {
  FOR_EACH_HELD(i) {
    if (i > (i ^ MASK)) continue;
    const Entry a = own[i], b = own[i ^ MASK];
    const bool swaps = b < a;
    own[i] = swaps ? b : a, own[i ^ MASK] = swaps ? a : b;
  }
}

// The same, where the threads' numbers also differ by the bits of `threads`.
template <int MASK> ATEN_INLINE void order_across(Entry (&own)[HELD], int threads, Room& room) {
  Entry others[HELD];
  if (threads < warp_size()) {
    FOR_EACH_HELD(i) others[i] = shuffle_xor(own[i ^ MASK], threads);
  } else {
    __syncthreads();
    FOR_EACH_HELD(i) room[i][threadIdx.x] = own[i];
    __syncthreads();
    FOR_EACH_HELD(i) others[i] = room[i ^ MASK][threadIdx.x ^ threads];
  }
  const bool is_lower = threadIdx.x < (threadIdx.x ^ threads);
  FOR_EACH_HELD(i) own[i] = (others[i] < own[i]) == is_lower ? others[i] : own[i];
}

extern "C" __global__ void __launch_bounds__(THREADS) sort_short(Rows rows, int run) {
  static_assert(HELD == 8, "the steps within a thread are spelt out");
  __shared__ Room room;
  await_previous_kernel();
  const uint32_t shift = 31 - __clz(run), team = run / HELD, per_block = blockDim.x * HELD >> shift;
  for (int64_t first = int64_t(blockIdx.x) * per_block; first < rows.count; first += int64_t(gridDim.x) * per_block) {
    const T* const row = rows.row(min(first + (threadIdx.x * HELD >> shift), rows.count - 1));
    const auto index = [=](int i) { return i * team + (threadIdx.x & (team - 1)); };
    const uint32_t length = rows.length;
    T elements[HELD];
    Entry own[HELD];
    FOR_EACH_HELD(i) elements[i] = row[min(index(i), length - 1)];
    FOR_EACH_HELD(i) own[i] = Entry::of(index(i) < length ? rows.order.key(elements[i]) : GREATEST, index(i));

    // The first step of a merge meets the second half backwards, so every exchange is ascending.
    order_within<1>(own);
    order_within<3>(own), order_within<1>(own);
    order_within<7>(own), order_within<2>(own), order_within<1>(own);
#pragma unroll 1
    for (uint32_t threads = 2; threads <= team; threads *= 2) {
      order_across<7>(own, threads - 1, room);
#pragma unroll 1
      for (int step = threads / 4; step > 0; step /= 2) order_across<0>(own, step, room);
      order_within<4>(own), order_within<2>(own), order_within<1>(own);
    }

    // Neighbouring threads write neighbouring results.
    __syncthreads();
    FOR_EACH_HELD(i) room[i][threadIdx.x] = own[i];
    __syncthreads();
    FOR_EACH_HELD(i) {
      const uint32_t at = i * blockDim.x + threadIdx.x;
      const Entry entry = room[at % HELD][at / HELD];
      const int64_t number = first + (at >> shift);
      if (number < rows.count) rows.results(number).write(at & (run - 1), entry.key(), entry.index());
    }
  }
}

// The input is sorted floats, with NaN last. Each result is the middle one of its row, or else its first NaN.
extern "C" __global__ void pick_middle(Rows rows) {
  await_previous_kernel();
  for (int64_t number = thread_index(); number < rows.count; number += thread_count()) {
    const T* row = rows.row(number);
    const auto is_nan_at = [&](uint32_t at) { return rows.order.key(row[at]) == GREATEST; };
    uint32_t place = (rows.length - 1) / 2;
    if (is_nan_at(rows.length - 1)) {
      for (place = 0; place + 1 < rows.length && !is_nan_at(place);) ++place;
    }
    rows.results(number).write(0, rows.order.key(row[place]), place);
  }
}
