// Every reduction, in one launch. REDUCER is a class of classes.h, which each reduction supplies,
// and LAYOUT an instance of `by_rows` or `by_columns`.
//
// A block takes a tile of results. By rows, neighbouring threads share a result; by columns, they
// have neighbouring results. Where tiles are too few to fill the GPU, the grid's y axis cuts each
// into parts, and the block that finishes last merges them, always in the same order.

#include "reduce/reducer.h"

namespace reducers {
#include "reduce/classes.h"
}

using namespace aten;
using reducers::Batch;
using Reducer = reducers::REDUCER;
using State = Reducer::State;

struct Job {
  int64_t results, length;
  double parameter;
  // Marks a ticket counter as in use. See Note [Tickets with no memset].
  unsigned long long mark;
  // The base-2 logarithm of the number of threads that share a result within a block.
  int sharing;
  // That of `values`.
  int dtype;
};

static_assert(sizeof(State) <= 8 * STATE_WORDS, "the launch allows this much scratch memory for a state");

// Merges the states of the threads whose numbers differ by multiples of `low` within an aligned
// group of `high`. Both are powers of two, and the first of those threads gets the result.
template <int N> ATEN_INLINE void merge_threads(Array<State, N>& states, int low, int high) {
  __shared__ Registers<State> shared[N][BLOCK];
#pragma unroll 1
  for (; low < high && low < warp_size(); low *= 2) {
#pragma unroll
    for (int i = 0; i < N; ++i) states[i] = Reducer::merge(states[i], shuffle_xor(states[i], low));
  }
  if (low == high) return;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < N; ++i) shared[i][threadIdx.x] = to_registers(states[i]);
  __syncthreads();
  if ((threadIdx.x & (high - 1)) >= low) return;
#pragma unroll 1
  for (int other = low; other < high; other += low) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      states[i] = Reducer::merge(states[i], bit_cast<State>(shared[i][threadIdx.x + other]));
    }
  }
}

// Note [Tickets with no memset]
//
// The parts of a tile count themselves on a word of fresh scratch memory. Zeroing it would take a
// second launch, which doubles the cost of a small reduction, and a counter that lasts could not be
// shared by streams and graphs. Instead, a counter in use has a random mark in its upper 48 bits. A
// block that finds anything else tries once to swap the mark in; if that fails, another block has
// done it. The last block wipes the mark, so memory holds it only by a chance of 2^-48.
ATEN_INLINE bool is_last_part(unsigned long long* counter, unsigned long long mark) {
  __threadfence();
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
#ifdef __HIP_SANITIZE__
    __hip_assume_written(counter, sizeof *counter);
#endif
    const unsigned long long found = *static_cast<volatile unsigned long long*>(counter);
    if ((found ^ mark) >> TICKET_BITS != 0) atomicCAS(counter, found, mark);
    last = atomicAdd(counter, 1ull) == mark + gridDim.y - 1;
    if (last) *counter = 0;
    __threadfence();
  }
  return __syncthreads_or(last);
}

// Merges as `merge_threads` does, and then across the parts, for which `high` is the whole block.
// Returns whether this thread has final states.
template <int N>
ATEN_INLINE bool merge_all(Array<State, N>& states, int low, int high, unsigned long long* scratch,
                           unsigned long long mark) {
  const bool leads = (threadIdx.x & (high - 1)) < low;
  const int parts = gridDim.y;
#pragma unroll 1
  for (bool done = parts == 1;; done = true) {
    merge_threads(states, low, high);
    if (done) return leads;

    auto* mine = reinterpret_cast<Array<State, N>*>(scratch + gridDim.x) +
                 int64_t(blockIdx.x) * parts * low + (threadIdx.x & (low - 1));
    if (leads) mine[blockIdx.y * low] = states;
    if (!is_last_part(scratch + blockIdx.x, mark)) return false;
#pragma unroll
    for (int i = 0; i < N; ++i) states[i] = Reducer::identity();
#pragma unroll 2
    for (int part = threadIdx.x / low; part < parts; part += BLOCK / low) {
      const Array<State, N> theirs = mine[part * low];
#pragma unroll
      for (int i = 0; i < N; ++i) states[i] = Reducer::merge(states[i], theirs[i]);
    }
  }
}

template <class R>
ATEN_INLINE void store(const R& reducer, typename R::State state, void* values, int dtype,
                       int64_t* indices, int64_t offset) {
  if (values) store_as(values, dtype, reducer.finish(state), offset);
  if constexpr (reducers::has_position<R>) {
    if (indices) indices[offset] = state.position;
  }
}

ATEN_INLINE Reducer make_reducer(double parameter) {
  Reducer reducer;
  reducer.parameter = parameter;
  return reducer;
}

template <int N, class Element>
ATEN_INLINE Batch<N> batch(Element element, int64_t first, int64_t step) {
  Batch<N> result;
#pragma unroll
  for (int i = 0; i < N; ++i) result.values[i] = convert<reducers::Wide>(element(i));
  result.first = first, result.step = step;
  return result;
}

// How a result's elements lie: as one run at any address, as aligned vectors, or in any other way.
enum Spacing { ONE_RUN, VECTORS, ELEMENTS };

template <Spacing How>
ATEN_INLINE void by_rows(void* values, int64_t* indices, unsigned long long* scratch,
                         const T* __restrict__ input, const Job& job, const Offsets<2>& kept,
                         const Offsets<1>& reduced) {
  const Reducer reducer = make_reducer(job.parameter);
  constexpr int N = How == ELEMENTS ? 1 : aten::lanes<T>;
  const int group = 1 << job.sharing, width = BLOCK >> job.sharing;
  const int lane = blockIdx.y * group + (threadIdx.x & (group - 1)), lanes = gridDim.y * group;

  for (int64_t tile = int64_t(blockIdx.x) * width; tile < job.results; tile += int64_t(gridDim.x) * width) {
    const int64_t result = tile + (threadIdx.x >> job.sharing);
    const int64_t length = result < job.results ? job.length : 0;
    const auto at = kept.at(length ? result : 0);
    const T* row = input + at[0];
    State state = Reducer::identity();
    const auto singly = [&](int64_t from, int count) {
#pragma unroll 1
      for (int i = lane; i < count; i += lanes) {
        state = reducer.absorb(state, batch<1>([&](int) { return row[from + i]; }, from + i, 1));
      }
    };

    const int gap = -reinterpret_cast<uintptr_t>(row) / sizeof(T) % N;
    const int head = gap < length ? gap : length, tail = uint64_t(length - head) % N;
    const int64_t end = length - tail;
    singly(0, head);
    for (int64_t start = head + lane * N; start < end; start += UNROLL * lanes * N) {
      Words<Vector<T, N>> words[UNROLL] = {};
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) {
        const int64_t position = start + u * lanes * N;
        if (position >= end) continue;
        const T* address = row + (How == ONE_RUN ? position : reduced.at(position)[0]);
        words[u] = *reinterpret_cast<const Words<Vector<T, N>>*>(address);
      }
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) {
        const int64_t position = start + u * lanes * N;
        const auto vector = bit_cast<Vector<T, N>>(words[u]);
        if (position >= end) continue;
        state = reducer.absorb(state, batch<N>([&](int i) { return vector[i]; }, position, 1));
      }
    }
    singly(end, tail);

    Array<State, 1> states = {state};
    if (merge_all(states, 1, group, scratch, job.mark) && length) {
      store(reducer, states[0], values, job.dtype, indices, at[1]);
    }
  }
}

// A thread has N results. If `Packed`, their elements make aligned vectors, evenly spaced.
template <bool Packed>
ATEN_INLINE void by_columns(void* values, int64_t* indices, unsigned long long* scratch,
                            const T* __restrict__ input, const Job& job, const Offsets<2>& kept,
                            const Offsets<1>& reduced) {
  const Reducer reducer = make_reducer(job.parameter);
  constexpr int N = !Packed ? LOOSE_COLUMNS : aten::lanes<T> > PACKED_COLUMNS ? PACKED_COLUMNS : aten::lanes<T>;
  const int across = BLOCK >> job.sharing, x = threadIdx.x & (across - 1), width = across * N;
  const int lane = (blockIdx.y << job.sharing) + threadIdx.x / across, lanes = gridDim.y << job.sharing;

  for (int64_t tile = int64_t(blockIdx.x) * width; tile < job.results; tile += int64_t(gridDim.x) * width) {
    const auto result = [&](int i) { return tile + (Packed ? x * N + i : i * across + x); };
    // Past the last result, a thread reads the first one's elements, and stores nothing.
    const T* columns[Packed ? 1 : N];
#pragma unroll
    for (int i = 0; i < (Packed ? 1 : N); ++i) {
      columns[i] = input + kept.at(result(i) < job.results ? result(i) : tile)[0];
    }
    const auto read = [&](int64_t position) {
      if constexpr (Packed) {
        return load_vector<N>(columns[0] + position * reduced.axes[0].steps[0]);
      } else {
        const int64_t offset = reduced.at(position)[0];
        Array<T, N> row;
#pragma unroll
        for (int i = 0; i < N; ++i) row[i] = columns[i][offset];
        return row;
      }
    };

    Array<State, N> states;
#pragma unroll
    for (int i = 0; i < N; ++i) states[i] = Reducer::identity();
    int64_t position = lane;
    for (; position + (UNROLL - 1) * lanes < job.length; position += UNROLL * lanes) {
      decltype(read(0)) rows[UNROLL];
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) rows[u] = read(position + u * lanes);
      reducers::share_count(states);
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const auto element = [&](int u) { return rows[u][i]; };
        states[i] = reducer.absorb(states[i], batch<UNROLL>(element, position, lanes));
      }
    }
#pragma unroll 1
    for (; position < job.length; position += lanes) {
      const auto row = read(position);
      reducers::share_count(states);
#pragma unroll
      for (int i = 0; i < N; ++i) {
        states[i] = reducer.absorb(states[i], batch<1>([&](int) { return row[i]; }, position, 1));
      }
    }

    reducers::share_count(states);
    if (!merge_all(states, across, BLOCK, scratch, job.mark)) continue;
    int64_t offset = 0;
    // The states move down, since registers cannot be indexed and N copies of this would be long.
#pragma unroll 1
    for (int i = 0; i < N && result(i) < job.results; ++i) {
      offset = Packed && i > 0 ? offset + kept.axes[0].steps[1] : kept.at(result(i))[1];
      store(reducer, states[0], values, job.dtype, indices, offset);
#pragma unroll
      for (int next = 1; next < N; ++next) states[next - 1] = states[next];
    }
  }
}

// `values` or `indices` may be null. So is `scratch` with one part; else it has a ticket counter for
// each tile, and then the states of each part.
extern "C" __global__ void __launch_bounds__(BLOCK, 4)
reduce(void* values, int64_t* indices, unsigned long long* scratch, const T* __restrict__ input, Job job,
       Offsets<2> kept, Offsets<1> reduced) {
  LAYOUT(values, indices, scratch, input, job, kept, reduced);
}
