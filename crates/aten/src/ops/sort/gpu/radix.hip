// The radix sort: of a row that is one tile, and a pass over longer ones. See Note [Sorting by digits].
#include "digits.h"

// Leaves registers for this many blocks on a multiprocessor. AMD's have shared memory for fewer.
#ifdef __CUDA_ARCH__
#define RESIDENT(blocks) __launch_bounds__(THREADS, blocks)
#else
#define RESIDENT(blocks) __launch_bounds__(THREADS)
#endif

// The lanes of this warp that have the same digit.
ATEN_INLINE Lanes peers_of(uint32_t digit) {
  Lanes peers = ~Lanes(0) >> (8 * sizeof(Lanes) - warp_size());
#pragma unroll
  for (int bit = 0; bit < 8; ++bit) {
#ifdef __CUDA_ARCH__
    // The compiler would test the bit twice, in twice as many instructions.
    asm volatile(
        "{ .reg .pred set; .reg .b32 votes;\n"
        "  setp.ne.u32 set, %1, 0;\n"
        "  vote.sync.ballot.b32 votes, set, -1;\n"
        "  @!set not.b32 votes, votes;\n"
        "  and.b32 %0, %0, votes; }"
        : "+r"(peers)
        : "r"(digit & 1 << bit));
#else
    const bool set = digit & 1 << bit;
    const Lanes votes = __ballot(set);
    peers &= set ? votes : ~votes;
#endif
  }
  return peers;
}

// Finds where each key goes in a stable sort of the tile by one digit. It returns where the keys
// start whose digit is this thread's number.
ATEN_INLINE uint32_t rank(uint32_t (&places)[EACH], const Key (&keys)[EACH], Tile tile, int pass) {
  __shared__ uint32_t counts[MOST_WARPS][THREADS];
  uint32_t* const own = counts[warp()];
#pragma unroll
  for (int digit = 0; digit < THREADS; digit += warp_size()) own[digit + lane()] = 0;
  FOR_EACH_OWN(i) {
    if (i >= tile.each) continue;
    const uint32_t digit = digit_of(keys[i], pass);
    const Lanes peers = peers_of(digit);
    __syncwarp();
    places[i] = own[digit] + count_lanes(peers & earlier_lanes());
    __syncwarp();
    if (peers >> lane() == 1) own[digit] = places[i] + 1;
  }
  __syncthreads();

  uint32_t total = 0;
#pragma unroll
  for (int other = 0; other < THREADS / warp_size(); ++other) total += counts[other][threadIdx.x];
  const uint32_t start = sum_before(total);
  total = start;
#pragma unroll
  for (int other = 0; other < THREADS / warp_size(); ++other) {
    const uint32_t count = counts[other][threadIdx.x];
    counts[other][threadIdx.x] = total;
    total += count;
  }
  __syncthreads();
  FOR_EACH_OWN(i) {
    if (i < tile.each) places[i] += own[digit_of(keys[i], pass)];
  }
  return start;
}

// Moves each of the tile's values to its place, by way of shared memory.
template <class V>
ATEN_INLINE void exchange(V (&values)[EACH], const uint32_t (&places)[EACH], Tile tile, Key* room) {
  __syncthreads();
  FOR_EACH_OWN(i) {
    if (i < tile.each) room[places[i]] = values[i];
  }
  __syncthreads();
  FOR_EACH_OWN(i) {
    if (i < tile.each) values[i] = V(room[tile.place(i)]);
  }
}

// A block sorts a row of up to TILE elements.
extern "C" __global__ void RESIDENT(sizeof(T) == 8 ? 2 : 3) sort_tiles(Rows rows) {
  __shared__ Key room[TILE];
  await_previous_kernel();
  const Tile tile(rows.length, (int(rows.length) + THREADS - 1) / THREADS);
  const int64_t row = own_row();
  if (row >= rows.count) return;
  Key keys[EACH];
  uint32_t indices[EACH], places[EACH] = {};
  tile.load(keys, rows.row(row));
  tile.encode(keys, rows.order);
  FOR_EACH_OWN(i) indices[i] = tile.place(i);
#pragma unroll 1
  for (int pass = 0; pass < int(sizeof(T)); ++pass) {
    rank(places, keys, tile, pass);
    exchange(keys, places, tile, room);
    exchange(indices, places, tile, room);
  }
  const Results results = rows.results(row);
  FOR_EACH_OWN(i) {
    if (tile.has(i)) results.write(tile.place(i), keys[i], indices[i]);
  }
}

// As in mod.rs.
struct Pass {
  // Two copies of the rows, as keys and as indices. The passes write them in turn.
  T* keys;
  uint32_t* indices;
  // How often each digit is in each tile of a row, and then room for how often it is in the row.
  uint32_t* counts;
  // A bit for each digit in which two keys of a row differ. The first count sets them.
  uint32_t* varying;
  int64_t tiles;
  int number;
  // Whether `add_counts` has run.
  int added;

  ATEN_INLINE uint32_t* counts_of(int64_t row, int64_t tile) const {
    return counts + (row * (tiles + 1) + tile) * THREADS;
  }
  // A bit for each pass that has work to do.
  ATEN_INLINE uint32_t needed() const { return *varying | 1; }
  // How many of those come before this one.
  ATEN_INLINE int turn(uint32_t needed) const { return __popc(needed & ((1u << number) - 1)); }
};

// Where a row starts in the copy that the pass of this turn writes.
ATEN_INLINE int64_t copy_of(const Rows& rows, int64_t row, int turn) {
  return ((turn & 1) * rows.count + row) * rows.length;
}

// Reads a tile's keys as the last pass left them.
ATEN_INLINE void load_keys(Key (&keys)[EACH], Tile tile, const Rows& rows, const Pass& pass, int turn,
                           int64_t row, int64_t start) {
  const T* const from = turn == 0 ? rows.row(row) : pass.keys + copy_of(rows, row, turn - 1);
  tile.load(keys, from + start);
  if (turn == 0) tile.encode(keys, rows.order);
}

// In these two kernels a block has a tile.
extern "C" __global__ void __launch_bounds__(THREADS) count_digits(Rows rows, Pass pass) {
  __shared__ uint32_t counts[THREADS];
  await_previous_kernel();
  const uint32_t needed = pass.number == 0 ? 1 : pass.needed();
  if (!(needed >> pass.number & 1)) return;
  const int64_t start = int64_t(blockIdx.x) * TILE;
  const Tile tile(rows.length - start);
  const int64_t row = own_row();
  if (row >= rows.count) return;
  Key keys[EACH];
  load_keys(keys, tile, rows, pass, pass.turn(needed), row, start);
  counts[threadIdx.x] = 0;
  __syncthreads();
  FOR_EACH_OWN(i) {
    if (tile.has(i)) atomicAdd(&counts[digit_of(keys[i], pass.number)], 1u);
  }
  __syncthreads();
  pass.counts_of(row, blockIdx.x)[threadIdx.x] = counts[threadIdx.x];
  if (pass.number > 0) return;

  const Key first = rows.order.key(*rows.row(row));
  Key differences = 0;
  FOR_EACH_OWN(i) differences |= tile.has(i) ? keys[i] ^ first : 0;
  uint32_t varying = 0;
#pragma unroll
  for (int digit = 1; digit < int(sizeof(T)); ++digit) varying |= (digit_of(differences, digit) != 0) << digit;
  varying = block_reduce(varying, [](uint32_t a, uint32_t b) { return a | b; }, 0);
  if (threadIdx.x == 0 && varying != 0) atomicOr(pass.varying, varying);
}

extern "C" __global__ void RESIDENT(3) move_by_digit(Rows rows, Pass pass) {
  __shared__ Key room[TILE];
  // From a place in the sorted tile to one in the row, for each digit.
  __shared__ uint32_t shifts[THREADS];
  await_previous_kernel();
  const uint32_t needed = pass.needed();
  if (!(needed >> pass.number & 1)) return;
  const int turn = pass.turn(needed);
  const bool is_last = needed >> pass.number == 1;
  const int64_t start = int64_t(blockIdx.x) * TILE;
  const Tile tile(rows.length - start);
  const int64_t row = own_row();
  if (row >= rows.count) return;
  const uint32_t* const counts = pass.counts_of(row, 0) + threadIdx.x;
  uint32_t earlier = 0, total = 0;
  if (pass.added) {
    earlier = counts[int64_t(blockIdx.x) * THREADS], total = counts[pass.tiles * THREADS];
  } else {
#pragma unroll 8
    for (uint32_t other = 0; other < gridDim.x; ++other) {
      const uint32_t count = counts[other * THREADS];
      earlier += other < blockIdx.x ? count : 0, total += count;
    }
  }
  Key keys[EACH];
  uint32_t indices[EACH], places[EACH] = {};
  load_keys(keys, tile, rows, pass, turn, row, start);
  earlier += sum_before(total);
  shifts[threadIdx.x] = earlier - rank(places, keys, tile, pass.number);

  const uint32_t* const from = pass.indices + copy_of(rows, row, turn - 1) + start + tile.first;
  FOR_EACH_OWN(i) indices[i] = turn > 0 && tile.has(i) ? from[i * warp_size()] : uint32_t(start) + tile.place(i);
  exchange(keys, places, tile, room);
  exchange(indices, places, tile, room);

  const auto place = [&](int i) { return shifts[digit_of(keys[i], pass.number)] + tile.place(i); };
  if (is_last) {
    const Results results = rows.results(row);
    FOR_EACH_OWN(i) {
      if (tile.has(i)) results.write(place(i), keys[i], indices[i]);
    }
  } else {
    T* const to_keys = held(pass.keys + copy_of(rows, row, turn));
    uint32_t* const to_indices = held(pass.indices + copy_of(rows, row, turn));
    FOR_EACH_OWN(i) {
      const uint32_t to = min(place(i), uint32_t(rows.length - 1));
      if (tile.has(i)) to_keys[to] = T(keys[i]), to_indices[to] = indices[i];
    }
  }
}

// Replaces each count by the sum of those of the earlier tiles, and fills in the row's. The block's
// x goes over ADDED_TOGETHER digits, and its y over stretches of tiles.
extern "C" __global__ void __launch_bounds__(1024) add_counts(Rows rows, Pass pass) {
  __shared__ uint32_t sums[1024 / ADDED_TOGETHER][ADDED_TOGETHER];
  await_previous_kernel();
  if (!(pass.needed() >> pass.number & 1)) return;
  const uint32_t tiles = pass.tiles, each = (tiles + blockDim.y - 1) / blockDim.y;
  const uint32_t first = min(threadIdx.y * each, tiles), end = min(first + each, tiles);
  const int64_t row = own_row();
  if (row >= rows.count) return;
  uint32_t* const counts = pass.counts_of(row, 0) + blockIdx.x * ADDED_TOGETHER + threadIdx.x;
  uint32_t sum = 0;
#pragma unroll 16
  for (uint32_t tile = first; tile < end; ++tile) sum += counts[tile * THREADS];
  sums[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  sum = 0;
  for (uint32_t other = 0; other < threadIdx.y; ++other) sum += sums[other][threadIdx.x];
#pragma unroll 1
  for (uint32_t tile = first; tile < end; tile += EACH) {
    uint32_t own[EACH];
    FOR_EACH_OWN(i) own[i] = tile + i < end ? counts[(tile + i) * THREADS] : 0;
    FOR_EACH_OWN(i) {
      if (tile + i < end) counts[(tile + i) * THREADS] = sum;
      sum += own[i];
    }
  }
  if (threadIdx.y == blockDim.y - 1) counts[tiles * THREADS] = sum;
}
